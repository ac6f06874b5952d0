"""Installs the top-level `kernels/` as `fastpost.kernels`: the bare name is another project's."""

from setuptools import find_packages, setup

setup(
    packages=sorted({*find_packages(include=["fastpost", "fastpost.*"]), "fastpost.kernels"}),
    package_dir={"fastpost": "fastpost", "fastpost.kernels": "kernels"},
    package_data={"fastpost": ["py.typed", "*.pyi"]},
)
