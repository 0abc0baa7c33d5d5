"""Holds what distributions declare that they need against what is installed."""

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from kernelgate.checks.install.distributions import installed, matching


def unmet_requirements(*patterns: str) -> list[str]:
    """Of the distributions whose names match, one line each. Extras are optional, and left out."""
    present, problems = installed(), []
    for name, distribution in matching(patterns).items():
        for text in distribution.requires or ():
            try:
                needed = Requirement(text)
            except InvalidRequirement:
                problems.append(f"{name} declares a requirement that cannot be read: {text}")
                continue
            if needed.marker and not needed.marker.evaluate({"extra": ""}):
                continue
            found = present.get(canonicalize_name(needed.name))
            if not (found and _admits(needed, found.version)):
                has = f"{found.version} is installed" if found else "it is not installed"
                wish = f"{needed.name}{needed.specifier}"
                problems.append(f"{name} {distribution.version} needs {wish}, and {has}")
    return problems


def _admits(needed: Requirement, version: str) -> bool:
    try:
        return needed.specifier.contains(Version(version), prereleases=True)
    except InvalidVersion:
        return not needed.specifier
