"""What the names of columns and files say about them."""

import re

VARIANT_WORDS = {"variant", "variation", "arm", "treatment"}
SEGMENT_WORDS = {"platform", "country", "region", "site", "device", "browser", "os", "gender", "sex", "language"}
AMOUNT_WORDS = {"revenue", "value", "amount", "total", "spend", "duration", "seconds", "ms", "msec"}
CONTROL = r"(control|ctrl|baseline|original|holdout|placebo|default|old)([^a-z].*)?"
PERSON = r"(user|visitor|customer|member|player|person|client|account|device|cookie|anonymous|subject|unit)"
_QUALIFIERS = {"name", "type", "category", "family", "code"}


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def snake(name: str) -> str:
    return "_".join(words(name))


def own_words(name: str) -> list[str]:
    """The words of a dotted path's last part. Where that is only `name` or `id`, they include the part before."""
    *parents, last = name.split(".")
    return words(".".join(parents[-1:]) if set(words(last)) <= {*_QUALIFIERS, "id", "key"} else "") + words(last)


def is_id(name: str) -> bool:
    return bool(re.fullmatch(rf"(.*_)?(id|uid|uuid|guid|email|phone|{PERSON}id)|{PERSON}", snake(name)))


def is_row_number(name: str) -> bool:
    """Such as the index that pandas and R write."""
    return bool(re.fullmatch(r"unnamed(_\d+)*|index|(index_)?level_\d+|row(_?(num|number|names))?", snake(name)))


def is_experiment(name: str) -> bool:
    own = "_".join(own_words(name))
    return bool(re.fullmatch(r"(exp|test|ab_?test)(_?(id|name|key))?|(.*_)?experiment(_\d+)?(_?(id|name|key))?", own))


def is_segment(name: str) -> bool:
    said = [word for word in own_words(name) if word not in _QUALIFIERS]
    return bool(SEGMENT_WORDS.intersection(said[-1:]))


def is_amount(name: str) -> bool:
    return bool(AMOUNT_WORDS.intersection(own_words(name))) and not is_id(name)


def says_assignment(name: str) -> bool:
    """For the name of a file or of an event."""
    return bool(re.search(r"assign|expos|enrol|alloc|bucketed|experi(ment|ence)_(view|impr|start)", snake(name)))
