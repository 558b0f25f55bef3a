"""Reads a page's forms and posts them as a browser without JavaScript would, hidden fields and all."""

from html.parser import HTMLParser


class OpenPage(HTMLParser):
    def __init__(self, visitor, response):
        super().__init__()
        self.visitor, self.response = visitor, response
        self.forms, self.buttons = [], []
        self._open = self._select = None
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        name, self._open = given.get("name"), None
        if tag == "form":
            self.forms.append({"action": given.get("action"), "fields": {}})
        elif tag == "button" and self.forms:
            self.buttons.append({**given, "form": self.forms[-1], "label": ""})
            self._open = (self.buttons[-1], "label")
        elif tag == "option" and self._select and ("selected" in given or self._select not in self._fields):
            self._fields[self._select] = given.get("value", "")
        elif tag == "select":
            self._select = None if "disabled" in given else name
        elif tag == "textarea":
            self._fields[name], self._open = "", (self._fields, name)
        elif tag == "input" and name and "disabled" not in given and given.get("type") != "file":
            is_choice = given.get("type") in ("checkbox", "radio")
            if "checked" in given or not is_choice:
                self._fields[name] = given.get("value", "on" if is_choice else "")
        elif tag in ("span", "svg", "use") and self.buttons and "ended" not in self.buttons[-1]:
            self._open = (self.buttons[-1], "label")

    def handle_endtag(self, tag):
        if tag == "button" and self.buttons:
            self.buttons[-1]["ended"] = True
        if tag == "select":
            self._select = None
        if tag in ("button", "textarea"):
            self._open = None

    def handle_data(self, data):
        if self._open:
            self._open[0][self._open[1]] += data

    @property
    def _fields(self):
        return self.forms[-1]["fields"]

    def value(self, name):
        """What the first field of this name shows. None for a box that is not ticked."""
        return next((form["fields"][name] for form in self.forms if name in form["fields"]), None)

    def press(self, label, **typed):
        """Type into the button's form (None unticks a box), press it, and return the page that follows."""
        button = next(button for button in self.buttons if button["label"].strip().startswith(label))
        fields = button["form"]["fields"] | typed | ({button["name"]: button["value"]} if "name" in button else {})
        data = {name: str(value).replace("\n", "\r\n") for name, value in fields.items() if value is not None}
        action = button.get("formaction") or button["form"]["action"]
        return OpenPage(self.visitor, self.visitor.post(action, data=data))


def open_page(visitor, path):
    return OpenPage(visitor, visitor.get(path))
