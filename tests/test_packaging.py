import shutil
import sys
import zipfile

from tests.shell import ROOT, run


def test_the_wheel_holds_every_module_its_types_and_its_licence(tmp_path):
    packages = ("dman_tf", "data_prep")
    for name in packages:
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in ("setup.py", "pyproject.toml", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    result = run(sys.executable, "-c", build, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    names = set(zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))).namelist())
    sources = {str(p.relative_to(ROOT)) for name in packages for p in (ROOT / name).rglob("*.py")}
    assert sources | {f"{name}/py.typed" for name in packages} <= names
    assert {str(p.relative_to(ROOT)) for p in (ROOT / "dman_tf/builtin").iterdir()} <= names
    assert any(name.endswith("/LICENSE") for name in names)
