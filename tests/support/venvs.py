"""Real virtual environments, with the files that installers write for an editable install."""

import os
import sys
import venv

FINDER = """
import importlib.util, sys
MAPPING = {{'app': '{source}/app'}}
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name in MAPPING:
            return importlib.util.spec_from_file_location(name, MAPPING[name] + '/__init__.py')
sys.meta_path.append(Finder)
"""


class Venv:
    """It holds the package `runner` and its program `runtests`, which prints `app.VALUE`."""

    def __init__(self, path):
        venv.create(path, symlinks=True)
        self.path = path
        self.site = path / "lib/python{}.{}/site-packages".format(*sys.version_info)
        (self.site / "runner.py").write_text("import app\nprint(app.VALUE)\n")
        (path / "bin/runtests").write_text(f"#!{path}/bin/python\nimport runner\n")
        (path / "bin/runtests").chmod(0o755)

    def install_editable(self, source, how="pth"):
        if how == "pth":
            (self.site / "__editable__.app-1.pth").write_text(f"{source}\n")
        elif how == "egg-link":
            (self.site / "app.egg-link").write_text(f"{source}\n.")
            (self.site / "easy-install.pth").write_text(os.path.relpath(source, self.site))
        elif how == "finder":
            (self.site / "__editable___app_finder.py").write_text(FINDER.format(source=source))
            (self.site / "__editable__.app-1.pth").write_text("import __editable___app_finder\n")
        else:
            (self.site / "app").symlink_to(source / "app")
        return self

    @property
    def activated(self):
        return {"VIRTUAL_ENV": str(self.path), "PATH": f"{self.path}/bin:{os.environ['PATH']}"}
