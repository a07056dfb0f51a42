"""What a reader sees of a rendered scorecard."""

import html
import re

FOR_PEOPLE = ("table", "markdown", "html")


def words(text, output="html"):
    """Its text on one line, without markup."""
    if output == "html":
        text = re.sub(r"</?(bdi|code)\b[^>]*>", "", text.partition("<body>")[2].partition("<script>")[0])
        text = re.sub(r"<[^>]+>", " ", text)
    if output == "markdown":
        text = re.sub(r"\\(.)|\*\*", r"\1", text)
    return " ".join((text if output == "table" else html.unescape(text)).split())


def shown(workspace, experiment, output, **options):
    """Without backticks, which only some formats keep."""
    return words(workspace.scorecard(experiment, **options).render(output), output).replace("`", "")
