"""bench/atomics reads callgrind's files."""
import unittest

from harness import atomics
from harness.counting import Profiles


def profile(pins: int, unlocks: int) -> str:
    return f"""events: Ir Ge
fn=ReadBuffer'main
12 900
cfn=PinBuffer'ReadBuffer
calls={pins} 40
+1 5000 {pins}
fn=PinBuffer'ReadBuffer
40 4000 {pins - 1}
* 1000 1
fn=Unlock.part.0'2'Commit
-3 70 {unlocks}
"""


class Atomics(unittest.TestCase):
    def test_a_call_is_counted_once_and_start_up_cancels(self) -> None:
        self.assertEqual(atomics.rows(Profiles(profile(50, 7), profile(2050, 507), 1000)),
                         [["2.00", "PinBuffer", "ReadBuffer"], ["0.50", "Unlock", "Commit"],
                          ["0.00", "elsewhere", ""], ["2.50", "in all", ""]])
