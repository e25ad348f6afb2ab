"""What the compiler knows of values and objects. The runtime checks twins against it."""
