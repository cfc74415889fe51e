"""The names of languages, currencies and units in English and Chinese, from the Unicode CLDR."""

from functools import cache
from typing import NamedTuple

from babel import Locale

from registry.search.words import terms


class Vocabulary(NamedTuple):
    """Maps names to keys. A key is the stems of the English name, so it is the same for a name in any language."""

    names: dict[str, str]  # by lower-case name
    codes: dict[str, str]  # by a language's short form, such as "en" or 英
    languages: set[str]  # the keys of all languages
    things: set[str]  # all keys but those of a language's variants, such as "British English"


@cache
def vocabulary() -> Vocabulary:
    english, chinese = Locale("en"), Locale("zh")
    keys = {code: " ".join(terms(name)) for code, name in _names(english).items()}
    names = {name.lower() + plural: keys[code] for code, name in _names(english).items() for plural in ("", "s")}
    names |= {name: keys[code] for code, name in _names(chinese).items() if len(name) > 1 and code in keys}
    things = {key for code, key in keys.items() if "_" not in code}
    # Currency codes, except any such as CUP that is also a unit.
    names |= {code.lower(): keys[code] for code in map(str, english.currencies) if code.lower() not in things}
    languages = [str(code) for code in english.languages]
    codes = {code: keys[code] for code in languages if len(code) == 2 and code != "to"}
    # The CLDR has one name for each language, and Chinese goes by several.
    for code, name in [*chinese.languages.items(), ("zh", "汉语"), ("zh", "普通话"), ("zh", "mandarin")]:
        if code in keys:
            names[name] = names[name.replace("语", "文")] = keys[code]
            codes |= {name[0]: keys[code]} if len(name) == 2 else {}
    return Vocabulary(names, codes, {keys[code] for code in languages}, things)


def _names(locale: Locale) -> dict[str, str]:
    units = {unit: lengths["long"] for unit, lengths in locale.unit_display_names.items() if "long" in lengths}
    return {**units, **locale.currencies, **locale.languages}
