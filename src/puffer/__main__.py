import sys

from puffer.cli import main

sys.exit(main())
