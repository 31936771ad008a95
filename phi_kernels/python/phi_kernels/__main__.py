import sys

from phi_kernels_cli import main

sys.exit(main())
