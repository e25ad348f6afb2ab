"""The other libraries: how they are installed, and how each is run at its best."""
