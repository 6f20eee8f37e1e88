"""A real model under lowered features and limits."""

import pytest


@pytest.mark.slow
@pytest.mark.usefixtures("optimized")
def test_smollm_gives_the_same_text(gunnel, smollm):
    """Its embedding is 54 MiB, so 16 MiB bindings split it."""
    command = ["run", smollm, "--raw", "-p", "The three largest cities of Italy are", "--temp", 0, "-n", 12]
    text = gunnel(*command).stdout
    assert "Rome" in text
    assert gunnel(*command, "--limit", "shader-f16=0,subgroups=0,maxStorageBufferBindingSize=16MiB").stdout == text
