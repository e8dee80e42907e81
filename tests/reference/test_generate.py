"""Runs the generator of the reference on small headers. `tools/dev docs --check` runs this test."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

GENERATOR = Path(__file__).parents[2] / "tools/reference/generate.py"

PRELUDE = """\
#pragma once
namespace rouse {
/// A value or an error.
template <class T> class Result {};
namespace detail {
struct Plain { void poll(); };
struct Draining : Plain { void poll_cancel(); };
struct Base {
  /// Is inherited.
  void inherited();
};
}
"""


class GeneratorTest(unittest.TestCase):
    def setUp(self) -> None:
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.page = self.root / "pages/time.md"

    def generate(self, code: str, *flags: str, header: str = "time/sample.hpp") -> str:
        """Returns the generator's complaints, of which there must be some exactly if it fails."""
        path = self.root / "include/rouse" / header
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{PRELUDE}{code}\n}}\n")
        command = [sys.executable, "-B", str(GENERATOR), *flags, "include", "pages"]
        run = subprocess.run(command, cwd=self.root, capture_output=True, text=True)
        self.assertEqual(run.returncode != 0, run.stderr != "", run.stderr)
        return run.stderr

    def test_names_each_call_that_lacks_a_statement(self) -> None:
        complaints = self.generate("""
            void silent();
            /// Parses.
            Result<int> parse();
            /// Waits.
            ///
            /// Errors: none.
            detail::Plain wait();
            /// Waits. Cancel safety: buried.
            template <class T> auto deduced(T) { return detail::Draining(); }
            /// Waits.
            ///
            /// Needs draining: perhaps.
            struct Vague {};
            /// A future's statements are about itself, and cover no call.
            ///
            /// Errors: none.
            struct Own {
              void poll();
              /// Takes.
              Result<int> take();
            };""")
        self.assertEqual(
            [line.removeprefix("<rouse/time/sample.hpp> ") for line in complaints.splitlines()[:-1]],
            [
                "silent has no comment that says what it is for",
                "parse returns a Result, and has no paragraph 'Errors:'",
                "wait returns a future, and has no paragraph 'Cancel safety:'",
                "deduced has 'Cancel safety:' inside a paragraph",
                "deduced returns a future, and has no paragraph 'Errors:'",
                "deduced returns a future, and has no paragraph 'Cancel safety:'",
                "deduced returns a future that has poll_cancel, and has no paragraph 'Needs draining:'",
                "Vague has 'Needs draining:' followed by none of: yes, only, no",
                "Own::take returns a Result, and has no paragraph 'Errors:'",
            ],
        )
        self.assertFalse(self.page.exists())

    def test_shows_what_users_can_call_and_nothing_else(self) -> None:
        complaints = self.generate("""
            #define ROUSE_LIFETIMEBOUND [[clang::lifetimebound]]
            /// A socket.
            ///
            /// Errors: `closed`.
            ///
            /// Cancel safety: nothing is lost.
            class [[nodiscard("noise ]] noise")]] Socket : public detail::Base {
             public:
              /// Reads <T>, 2 * 3 and `a<b> * c`.
              ///
              /// Needs draining: yes, a | b.
              // A remark for maintainers is noise.
              detail::Draining read(const int& into ROUSE_LIFETIMEBOUND) const;
              Socket() noexcept = default;
              /// Sets.
              void set(auto value) { private_noise(); }
              /// Not for users.
              void public_noise();

             private:
              void private_noise();
            };""")
        self.assertEqual(complaints, "")
        page = self.page.read_text()
        self.assertIn(
            "```cpp\nauto read(const int& into) const;\n```\n\n"
            "Reads \\<T>, 2 \\* 3 and `a<b> * c`.\n\n"
            "- **Errors:** see [`Socket`](#socket).\n"
            "- **Cancel safety:** nothing is lost.\n",
            page,
        )
        self.assertIn("```cpp\nvoid set(auto value);\n```\n\nSets.", page)
        self.assertIn("class Socket {\n public:\n  Socket() noexcept;\n};", page)
        self.assertIn("#### `Socket::inherited`", page)
        self.assertNotRegex(page, "noise|detail")
        row = "| [`Socket::read`](time.md#socketread) | Yes, a \\| b. |"
        self.assertIn(row, self.page.with_name("draining.md").read_text())

    def test_check_finds_stale_pages_and_changes_none(self) -> None:
        self.assertEqual(self.generate("/// Old.\nvoid call();"), "")
        self.assertEqual(self.generate("/// Old.\nvoid call();", "--check"), "")
        self.page.with_name("gone.md").touch()
        complaints = self.generate("/// New.\nvoid call();", "--check")
        self.assertIn("pages/time.md does not match the headers", complaints)
        self.assertIn("pages/gone.md does not match the headers", complaints)
        self.assertIn("Old.", self.page.read_text())

    def test_refuses_a_header_that_has_no_page(self) -> None:
        self.assertIn("<rouse/new/sample.hpp> belongs to no page", self.generate("", header="new/sample.hpp"))


if __name__ == "__main__":
    unittest.main()
