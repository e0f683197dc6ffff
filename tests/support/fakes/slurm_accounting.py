"""slurmdbd's accounts, QOS and associations, as sacctmgr changes and prints them."""


class Failed(Exception):
    """A command's exit code is not 0. This is what it printed."""


class Accounting:
    def __init__(self):
        self.qos = {"normal": {"Priority": "0", "GraceTime": "00:00:00"}}
        self.parents = {"root": ""}
        self.associations = {("root", ""): {"QOS": "normal"}, ("root", "root"): {"QOS": "normal"}}
        """By account and user. An account's own has no user."""
        self.default_accounts = {"root": "root"}
        self.descriptions = {}

    def rows(self, entity):
        if entity == "qos":
            return [{"Name": name, **settings} for name, settings in self.qos.items()]
        if entity == "account":
            return [
                {"Account": name, "Description": self.descriptions.get(name, name)} for name in self.parents
            ]
        if entity == "user":
            return [{"User": user, "DefaultAccount": own} for user, own in self.default_accounts.items()]
        return [
            {
                "Account": account,
                "User": user,
                "ParentName": "" if user else self.parents[account],
                **settings,
            }
            for (account, user), settings in sorted(self.associations.items())
        ]

    def change(self, verb, entity, *words):
        if entity == "coordinator":
            return  # Everyone may do everything here.
        names = [word for word in words if "=" not in word and word not in ("where", "set")]
        values = dict(word.split("=", 1) for word in words if "=" in word)
        names, account = values.pop("name", ",".join(names)).split(","), values.pop("account", None)
        values.pop("cluster", None)
        if entity == "account" and "Description" in values:
            self.descriptions |= dict.fromkeys(names, values.pop("Description"))
        if unknown := set(values.get("QOS", "normal").split(",")) - self.qos.keys():
            raise Failed(f"You gave a bad qos '{min(unknown)}'. Use 'list qos' to get complete list.")
        for name in names:
            if verb == "add":
                self._add(entity, name, account, values.get("Parent", "root"))
            if "DefaultAccount" in values:
                self.default_accounts[name] = values["DefaultAccount"]
            else:
                for settings in self._settings_of(entity, name, account):
                    _set(settings, values)

    def _add(self, entity, name, account, parent):
        key = (account, name) if entity == "user" else (name, "")
        if name in self.qos if entity == "qos" else key in self.associations:
            raise Failed(" Nothing new added.")
        if entity == "qos":
            self.qos[name] = {"Priority": "0", "GraceTime": "00:00:00"}
            return
        if (account if entity == "user" else parent) not in self.parents:
            raise Failed(" This account doesn't exist.")
        self.associations[key] = {"QOS": "normal"}
        if entity == "user":
            self.default_accounts.setdefault(name, account)
        else:
            self.parents[name] = parent

    def _settings_of(self, entity, name, account):
        if entity == "qos":
            found = [self.qos[name]] if name in self.qos else []
        else:
            account, user = (account, name) if entity == "user" else (name, "")
            found = [each for key, each in self.associations.items() if key == (account or key[0], user)]
        if not found:
            raise Failed(" Nothing modified")
        return found

    def accounts_below(self, account):
        """With itself."""
        children = (child for child, parent in self.parents.items() if parent == account)
        return {account}.union(*map(self.accounts_below, children))


def _set(settings, values):
    for name, value in values.items():
        if "TRES" in name:
            items = [*settings.get(name, "").split(","), *value.split(",")]
            limits = dict(item.split("=") for item in items if "=" in item)
            value = ",".join(f"{kind}={limit}" for kind, limit in sorted(limits.items()) if limit != "-1")
        elif name == "GraceTime":
            value = f"{int(value) // 3600:02}:{int(value) // 60 % 60:02}:{int(value) % 60:02}"
        if name != "Parent":
            settings[name] = "" if value == "-1" else value
