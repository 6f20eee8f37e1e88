"""Listing and opening GPUs."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from gunnel_command import BUNDLE, LAVAPIPE, offer_lavapipe

from ._native import LOGGER, Pointer, checked, copied, descriptor, ffi, lib, string


@dataclass(frozen=True)
class Features:
    f16: bool
    subgroups: bool
    subgroup_matrices: bool
    """Tensor cores."""
    max_buffer_bytes: int
    memory_bytes: int
    """What buffers may take, beside other programs'; 0 when unknown."""


@dataclass(frozen=True)
class Device:
    spec: str
    """Names it to `load`, as in "discrete:0"."""
    name: str
    type: str
    """One of "discrete", "integrated", "virtual" and "cpu"."""
    backend: str
    driver: str
    features: Features


def describe(adapter: Pointer) -> Device:
    spec = lib.gnl_device_id_to_spec(adapter.id)
    return Device(
        spec=string(spec.text),
        name=string(adapter.name),
        type=string(lib.gnl_device_type_name(adapter.id.type)),
        backend=string(lib.gnl_backend_name(adapter.backend)),
        driver=string(adapter.driver),
        features=copied(Features, adapter.features),
    )


def _list_cards() -> list[Device]:
    # With no spec it would read GUNNEL_DEVICE, and fail if that names no card.
    listing = ffi.gc(checked(lib.gnl_device_list_all, descriptor("gnl_device_desc", spec="default")), lib.gnl_free)
    return [describe(listing.cards[card].adapters[0]) for card in range(listing.card_count)]


@cache
def _offer_bundled_vulkan() -> None:
    """The wheel's loader is for a system with none, and its lavapipe, which brings LLVM, for one with no GPU."""
    if not BUNDLE.exists():
        return
    # Once a loader is in the process, the library finds that one by its name.
    with suppress(OSError):
        ffi.dlopen("libvulkan.so.1", ffi.RTLD_NODELETE)
    if LAVAPIPE.exists() and all(card.type == "cpu" for card in _list_cards()):
        offer_lavapipe()


def devices() -> list[Device]:
    """The machine's cards, best first."""
    _offer_bundled_vulkan()
    return _list_cards()


def open_device(spec: str | None, limits: str | None) -> Pointer:
    _offer_bundled_vulkan()
    return checked(lib.gnl_device_open, descriptor("gnl_device_desc", spec=spec, limits=limits, log=LOGGER))
