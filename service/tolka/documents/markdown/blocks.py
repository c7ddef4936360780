"""Block rules for what MkDocs, Hugo, Jekyll, Docusaurus and Pandoc add to CommonMark."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock

MAX_NESTING = 50
MAX_TAG_LINES = 200

_TEMPLATE = r"\{\{[<%].*?[>%]\}\}|\{%.*?%\}"
# Lines that are kept, but for their title.
_LINES = re.compile(
    r""":{3,} *(?:[\w-]+(?:\[(?P<title>[^\]]+)\]| +(?P<title2>[^\s{=][^{=]*?))?)? *(?:\{.*\})? *|:{3,}.*|"""
    r"/{3,} *(?:[\w-]+ *(?:\| *(?P<title3>.+?))?)? *|\[(?:\[_?)?(?i:TOC)(?:_?\])?\] *|\{[:#.].*\} *|\*\[[^\]]+\]:.*|"
    rf"-+8<-+.*|(?:(?>{_TEMPLATE}) *)+"
)
# Those with an indented body.
_HEADED = re.compile(
    r"""(?:!!!|\?\?\?\+?|===[!+]{0,2}(?= +"))(?: *[\w-]+(?: [a-z-]+)*)?(?: +"(?P<title>.*)"| +(?P<title2>\S.*?))? *"""
)
_LABELLED = re.compile(r"\[\^[^\]\s]+\]:\s*|[:~] {1,3}(?=\S)")  # A footnote or a definition.
_CODE = "highlight|raw|comment|code|code-toggle|mermaid|math|katex|capture"
# What begins a region that is kept whole, and what ends it.
_REGIONS = [
    (r"\$\$(?!.*\$\$)", r".*\$\$"),
    (r"\\\[\s*$", r".*\\\]"),
    (r"\\begin\{(\w+\*?)\}", r".*\\end\{\1\}"),
    (rf"\{{%-? *({_CODE})\b(?!.*\{{%-? *end)", r".*\{%-? *end\1"),
    (rf"\{{\{{[<%] *({_CODE})\s(?!.*/ *\1|.*/ *[>%]\}}\}})", r".*\{\{[<%] */ *\1"),
    (r"\{\{[<%](?!.*[>%]\}\})", r".*[>%]\}\}"),
    (r"\{%(?!.*%\})", r".*%\}"),
]
_MDX_REGIONS = [(r"\{/\*(?!.*\*/\})", r".*\*/\}"), (r"<!--", r".*-->")]
EXPRESSION = r"\{(?:[^{}]++|\{(?:[^{}]++|\{(?:[^{}]++|\{[^{}]*+\})*+\})*+\})*+\}"
JSX = rf"""</?(?:[A-Za-z][\w.:-]*+(?:\s(?:[^<>{{}}"']++|"[^"]*+"|'[^']*+'|{EXPRESSION})*+)?)?/?>"""
_JSX_LINE = re.compile(rf"(?:(?:{JSX}|{EXPRESSION})[ \t]*)++(?:\n|\Z)")


class Markdown(MarkdownIt):
    def __init__(self) -> None:
        super().__init__("commonmark", {"maxNesting": MAX_NESTING})

    def validateLink(self, url: str) -> bool:
        """Nothing is rendered here, and a link must stay one whatever its scheme."""
        return True


def parser(mdx: bool) -> MarkdownIt:
    """It finds blocks only."""
    found = Markdown().enable("table").disable("inline")
    interrupts = ["paragraph", "reference", "blockquote", "list"]
    for rule in (_region, _line, _container, *[_mdx] * mdx):
        found.block.ruler.before("table", rule.__name__, rule, {"alt": interrupts})
    return found.disable(["code", "html_block"]) if mdx else found


def _text(state: StateBlock, line: int) -> str:
    return "" if state.is_code_block(line) else state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]]


def _keep(state: StateBlock, start: int, end: int, silent: bool, match: re.Match[str] | None = None) -> bool:
    if not silent:
        token, state.line = state.push("kept", "", 0), end
        if match and (title := next(filter(None, match.groupdict().values()), None)):
            token.type, token.content, token.map = "title", title, [start, start + 1]
    return True


def _line(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    match = _LINES.fullmatch(text) if len(text := _text(state, start)) < 2000 else None
    return bool(match) and _keep(state, start, start + 1, silent, match)


def _region(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    return _until(state, start, end, silent, _REGIONS)


def _until(state: StateBlock, start: int, end: int, silent: bool, regions: list[tuple[str, str]]) -> bool:
    text = _text(state, start)[:2000]
    for opener, closer in regions if text[:1] in "$\\{<" else ():
        if match := re.match(opener, text):
            pattern = re.compile(closer.replace(r"\1", re.escape(match[1])) if match.lastindex else closer)
            if pattern.pattern in (unclosed := state.env.setdefault("unclosed", set())):
                continue
            for line in range(start, end):
                first = state.bMarks[line] + (state.tShift[line] + match.end()) * (line == start)
                if pattern.match(state.src, first, state.eMarks[line]):
                    return _keep(state, start, line + 1, silent)
            unclosed.add(pattern.pattern)  # So that the rest is searched for it only once.
    return False


def _mdx(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Imports and exports, and lines that have only tags and expressions."""
    text, first = _text(state, start), state.bMarks[start] + state.tShift[start]
    if not silent and not state.level and re.match(r"(?:import|export) ", text):
        depth, line = 0, start
        while line < end and (depth > 0 or not state.isEmpty(line)):
            depth += sum(map(_text(state, line).count, "{([")) - sum(map(_text(state, line).count, "})]"))
            line += 1
        return _keep(state, start, line, silent)
    if match := _JSX_LINE.match(state.src, first, state.eMarks[min(start + MAX_TAG_LINES, end - 1)]):
        return _keep(state, start, start + match[0].rstrip("\n").count("\n") + 1, silent)
    return _until(state, start, end, silent, _MDX_REGIONS)


def _container(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    text = _text(state, start)
    head, label = _HEADED.fullmatch(text) if len(text) < 2000 else None, _LABELLED.match(text)
    if silent or not (head or label):
        return bool(head or label)
    saved = state.blkIndent, state.bMarks[start], state.tShift[start], state.sCount[start]
    state.blkIndent = state.sCount[start] + 4
    body = (line for line in range(start + 1, end) if not state.isEmpty(line) and state.sCount[line] < state.blkIndent)
    _keep(state, start, start + 1, False, head)
    state.push("container_open", "", 1)
    if label:  # Its first line goes on after the label, and may be continued lazily.
        state.bMarks[start] += state.tShift[start] + label.end()
        state.tShift[start], state.sCount[start] = 0, state.blkIndent
    state.md.block.tokenize(state, start + (not label), end if label else next(body, end))
    state.push("container_close", "", -1)
    state.blkIndent, state.bMarks[start], state.tShift[start], state.sCount[start] = saved
    return True
