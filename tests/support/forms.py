"""Filling in the forms that a page really has, as a browser would."""

from dataclasses import dataclass, field
from html.parser import HTMLParser


@dataclass
class Form:
    action: str
    values: dict = field(default_factory=dict)
    """What it would send untouched, each as a list."""
    options: dict = field(default_factory=dict)
    """Every value on offer, for each menu and set of boxes."""
    buttons: list = field(default_factory=list)

    def send(self, client, **typed):
        """None leaves a field out, as unticking it would."""
        data = {name: value for name, value in (self.values | typed).items() if value is not None}
        return client.post(self.action, data=data)


class _Reader(HTMLParser):
    def __init__(self, url):
        super().__init__()
        self.url, self.forms, self.form, self.open = url, [], None, None

    def handle_starttag(self, tag, pairs):
        given = dict(pairs)
        name, value = given.get("name"), given.get("value") or ""
        if tag == "form" and given.get("method") == "post":
            self.forms.append(Form(given.get("action") or self.url))
            self.form = self.forms[-1]
        elif self.form is None:
            return
        elif tag == "button":
            self.form.buttons.append({name: value} if name else {})
        elif tag in ("select", "textarea"):
            self.form.values[name], self.open = [], (tag, name)
        elif tag == "option" and self.open:
            self.form.options.setdefault(self.open[1], []).append(value)
            if "selected" in given or not self.form.values[self.open[1]]:
                self.form.values[self.open[1]] = [value]
        elif tag == "input" and given.get("type") in ("checkbox", "radio"):
            self.form.options.setdefault(name, []).append(value or "on")
            self.form.values.setdefault(name, []).extend([value or "on"] * ("checked" in given))
        elif tag == "input" and name:
            self.form.values[name] = [value]

    def handle_data(self, text):
        if self.open and self.open[0] == "textarea":
            self.form.values[self.open[1]] = [text.removeprefix("\n")]

    def handle_endtag(self, tag):
        self.open = None if tag in ("select", "textarea") else self.open
        self.form = None if tag == "form" else self.form


def forms_in(response, url):
    (reader := _Reader(url)).feed(response.text)
    return [form for form in reader.forms if "logout" not in form.action]


def form_with(client, url, name):
    """Give the page's form that has this field or button."""
    forms = reversed(forms_in(client.get(url), url))  # The inbox beside a request comes first.
    return next(f for f in forms if name in f.values or any(name in each for each in f.buttons))


def fill(client, url, /, **typed):
    """Send the form that has the first of these fields."""
    return form_with(client, url, next(iter(typed))).send(client, **typed)
