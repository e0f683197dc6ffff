"""Takes from the user's login file and Jupyter folders what the server can use without harm."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from jupyter_core import paths

from gpudesk_notebook.home import jupyter_settings, login_file, modules, scratch
from gpudesk_notebook.home.databases import Databases
from gpudesk_notebook.job import job_folder

# They say where the user's kernels and settings are.
FOR_THE_SERVER = ("JUPYTER_PATH", "JUPYTER_DATA_DIR", "XDG_DATA_HOME", "JUPYTER_CONFIG_DIR")


class PersonalFiles:
    def __init__(self, module_names: Sequence[str] = ()) -> None:
        # Those that a user's pip has left there were built for another JupyterLab.
        self.lab_extensions = [
            folder
            for folder in paths.jupyter_path("labextensions")
            if not Path(folder).is_relative_to(paths.jupyter_data_dir())
        ]
        login = login_file.read()
        own = login.environment(os.environ)
        os.environ.update({name: own[name] for name in FOR_THE_SERVER if name in own})
        os.environ.update(scratch.caches(own))
        with_modules, problem = modules.load(login, module_names)
        login_file.save(with_modules)
        self._folder = Path(paths.jupyter_config_dir())
        data, ipython = Path(paths.jupyter_data_dir()), login.ipython_folder
        self._unusable = list(filter(jupyter_settings.is_unusable, [self._folder, data / "kernels", ipython]))
        self.databases = Databases(data, ipython)
        self.databases.announce()
        self.settings, self.remarks = (
            ({}, [])
            if os.environ.get("JUPYTERHUB_DISABLE_USER_CONFIG")
            else jupyter_settings.read(self._folder)
        )
        self.remarks += [
            f"{jupyter_settings.shown(one)} was ignored: it cannot be opened." for one in self._unusable
        ]
        self.remarks += [problem] if problem else []
        for remark in self.remarks:
            print(f"gpudesk: {remark}", flush=True)
        self.remarks += [login.remark] if login.remark else []

    @contextlib.contextmanager
    def hidden(self) -> Iterator[None]:
        """While Jupyter reads its configuration. JupyterLab's own settings and layouts stay in the home."""
        empty = job_folder.path("no-settings")
        empty.mkdir()
        # Jupyter would look for IPython 3's files, and bring them along.
        (empty / "migrated").touch()
        lab = empty if self._folder in self._unusable else self._folder / "lab"
        hiding = {
            "JUPYTER_CONFIG_DIR": str(empty),
            "JUPYTERLAB_SETTINGS_DIR": os.environ.get("JUPYTERLAB_SETTINGS_DIR", str(lab / "user-settings")),
            "JUPYTERLAB_WORKSPACES_DIR": os.environ.get("JUPYTERLAB_WORKSPACES_DIR", str(lab / "workspaces")),
        }
        before = {name: os.environ[name] for name in hiding if name in os.environ}
        os.environ.update(hiding)
        yield
        for name in hiding:
            del os.environ[name]
        os.environ.update(before)
