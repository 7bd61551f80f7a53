"""`mmlt test` from a checkout, with all of mmpretrain's output."""

import sys
from pathlib import Path

if __name__ == '__main__':
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from mmlt_cli import main

    main(['test', *sys.argv[1:]], brief=False)
