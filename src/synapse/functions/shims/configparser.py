"""Reads INI files. The parsing runs on the host."""

import io
import re

Error = (KeyError, ValueError)
NoSectionError = NoOptionError = KeyError
ParsingError = MissingSectionHeaderError = ValueError
_REFERENCE = re.compile(r"%%|%\(([^)]+)\)s")


def _boolean(text):
    if text.lower() not in ("1", "yes", "true", "on", "0", "no", "false", "off"):
        raise ValueError(f"Not a boolean: {text}")
    return text.lower() in ("1", "yes", "true", "on")


class _Section:
    def __init__(self, name, values, interpolates):
        self.name = name
        self._values = values
        self._interpolates = interpolates

    def __getitem__(self, option):
        value = self._values[option.lower()]
        if not self._interpolates or value is None:
            return value
        return re.sub(_REFERENCE, lambda found: self[found[1]] if found[1] else "%", value)

    def __contains__(self, option):
        return option.lower() in self._values

    def __iter__(self):
        return iter(self._values)

    def keys(self):
        return list(self._values)

    def items(self):
        return [(option, self[option]) for option in self._values]

    def get(self, option, fallback=None):
        return self[option] if option in self else fallback

    def getint(self, option, fallback=None):
        return int(self[option]) if option in self else fallback

    def getfloat(self, option, fallback=None):
        return float(self[option]) if option in self else fallback

    def getboolean(self, option, fallback=None):
        return _boolean(self[option]) if option in self else fallback


class ConfigParser:
    def __init__(self, interpolation=True, **options):
        self._interpolates = interpolation is not None
        self._options = options
        self._texts = []
        self._sections = {"DEFAULT": {}}

    def read_string(self, string):
        self._sections = _cpython("configparser._sections", [*self._texts, string], **self._options)
        self._texts.append(string)

    def read_file(self, f):
        self.read_string("".join(list(f)))

    def read(self, filenames, encoding=None):
        done = []
        for name in filenames if isinstance(filenames, (list, tuple)) else [filenames]:
            try:
                self.read_file(io._open(name, "r", encoding, None, None, False))
                done.append(str(name))
            except OSError:
                pass
        return done

    def __getitem__(self, section):
        return _Section(section, self._sections[section], self._interpolates)

    def __contains__(self, section):
        return section in self._sections

    def __iter__(self):
        return iter(self._sections)

    def sections(self):
        return list(self._sections)[1:]

    def has_section(self, section):
        return section in self.sections()

    def has_option(self, section, option):
        return section in self and option in self[section]

    def options(self, section):
        return self[section].keys()

    def items(self, section=None):
        return [(name, self[name]) for name in self._sections] if section is None else self[section].items()

    def _get(self, convert, section, option, options):
        if "fallback" in options and not self.has_option(section, option):
            return options["fallback"]
        return convert(self[section][option])

    def get(self, section, option, **options):
        return self._get(lambda value: value, section, option, options)

    def getint(self, section, option, **options):
        return self._get(int, section, option, options)

    def getfloat(self, section, option, **options):
        return self._get(float, section, option, options)

    def getboolean(self, section, option, **options):
        return self._get(_boolean, section, option, options)


def _dict(source):
    return dict(source.items() if isinstance(source, (_Section, ConfigParser)) else source)


def RawConfigParser(**options):
    return ConfigParser(interpolation=None, **options)
