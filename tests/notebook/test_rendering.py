"""Users' text in the Markdown that we generate, as a real renderer shows it."""

import html
import re
from uuid import uuid4

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from support.goals import Goal

PIECES = [
    *("<!--", "-->", "<script>", "<textarea>", "</ul>", "<?", "<![CDATA[", "<a@b.c>", "&lt;"),
    *("`", "``", "```", "~~~", "\\", " ", "# ", "![x](hidden)", "[open]: hidden", "word"),
]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join).filter(str.strip)


def assert_stays_text(markdown, *, headings):
    """No HTML but our own comments, no link or image, and all of our headings."""
    tokens = MarkdownIt().parse(re.sub(r"(?m)^ *<!-- (crewhaus|lifeloop|loopx):.*", "", markdown))
    kinds = {each.type for token in tokens for each in [token, *(token.children or [])]}
    assert kinds & {"html_block", "html_inline", "image", "link_open"} == set(), markdown
    assert sum(token.tag == "h2" and token.level == 0 for token in tokens) == 2 * headings


@settings(max_examples=60)
@given(TEXTS, TEXTS)
@example("`", "<!--")
def test_no_text_hides_any_of_the_handoff_or_the_brief(local, text, other):
    where = {"spec": uuid4().hex}
    local.call("notebook.focus.set", body=f"{text}\n{other}", **where)
    local.call("notebook.requirement.add", text=text, **where)
    local.call("notebook.requirement.add", text=f"{text}\n{other}", **where)
    local.call("notebook.plan.create", title=text, steps=[other], **where)
    local.call("notebook.step.add", plan_id="plan-0001", text=text, command=other, **where)
    local.call("notebook.goal.create", title=text, target=1, unit=other, **where)
    session_id = text.replace(" ", "")
    handoff = local.call("notebook.handoff", last_session_id=session_id, **where)
    assert_stays_text(handoff["text"], headings=6)
    brief = local.call("resume", session_id=session_id, **where)["text"]
    assert_stays_text(brief, headings=3)
    assert text in brief


@pytest.mark.parametrize("text", ["a <!-- b", "Vec<T> &amp; f[0](x)", "one ` tick"])
def test_markup_in_a_title_is_shown_as_typed(local, text):
    local.call("notebook.plan.create", title=text)
    assert text in html.unescape(MarkdownIt().render(local.call("notebook.handoff")["text"]))


def test_ordinary_text_is_written_as_it_is(local):
    text = r"Keep `Vec<T>` if a < b & *c* > [d] (50%), in C:\my_files"
    local.call("notebook.plan.create", title="Plan", steps=[text])
    local.call("notebook.focus.set", body=text)
    assert f"## Focus\n\n{text}\n" in local.call("notebook.handoff")["text"]
    assert f"\n1. [open] {text}\n" in local.call("notebook.handoff")["text"]
    assert f": {text}\n" in local.call("resume")["text"]


@pytest.mark.parametrize("text", [*(each for each in PIECES if each.strip()), "---", "1. One"])
def test_no_text_hides_any_of_the_workbench(local, project, text):
    goal = Goal(local)
    goal("goal.create", objective=text, workbench=project / "WORK.md")
    goal("todo.add", text=text)
    written = (project / "WORK.md").read_text()
    assert_stays_text(written, headings=6)
    assert f"<p>{text.strip()}</p>" in html.unescape(MarkdownIt().render(written))
