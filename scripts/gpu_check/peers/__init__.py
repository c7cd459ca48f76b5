"""Other toolkits' speeds. Each is measured in a process of its own, which a deadline can end.

The first argument of each module is the device, and it ends with `answer` or `give_up`.
"""

import json
import sys
from typing import NoReturn

MARK = "Answer: "


def answer(title: str, rates: list[float]) -> None:
    """The rates are in target tokens a second."""
    print(f"\n{MARK}{json.dumps({'title': title, 'rates': rates})}", flush=True)


def give_up(lacking: str) -> NoReturn:
    print(f"\n{MARK}{json.dumps({'lacking': lacking})}", flush=True)
    sys.exit()
