from setuptools import find_packages, setup

setup(
    name="dman_tf",
    version="0.1.0",
    description="The Discourse Marker Augmented Network for natural language inference",
    packages=find_packages(include=["dman_tf*", "data_prep*"]),
    python_requires=">=3.11",
    install_requires=[
        "absl-py>=2.1",
        "gensim>=4.4",
        "keras>=3.16,<4",
        "loky>=3.5",
        "numpy>=2",
        "pooch>=1.8",
        "requests",
        "rich",
        "spacy>=3.8,<4",
        "tensorflow>=2.22,<3",
        "tqdm",
    ],
    extras_require={
        "stanza": ["stanza>=1.15,<2"],
        "gpu": ["tensorflow[and-cuda]"],
        "dev": ["mypy", "psutil", "pytest", "ruff"],
        "compare": ["sentence-transformers"],
    },
    entry_points={"console_scripts": ["dman = dman_tf.cli:run"]},
)
