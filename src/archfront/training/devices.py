"""Where to train, and in which precision."""

import torch

from archfront.errors import InputError

# There, batch normalisation and pooling crash or give wrong gradients on channels-last maps (PyTorch's issues 175189
# and 175190).
CHANNELS_FIRST_DEVICES = {"mps"}


def find_devices(wanted: str = "auto") -> list[str]:
    """The devices that `wanted` stands for: for "auto", every GPU or else the processor."""
    found = {
        "cuda": [f"cuda:{index}" for index in range(torch.cuda.device_count())] if torch.cuda.is_available() else [],
        "mps": ["mps"] if torch.backends.mps.is_available() else [],
        "cpu": ["cpu"],
    }
    present = [name for names in found.values() for name in names]
    wanted = wanted.casefold()
    if wanted == "auto":
        return next(names for names in found.values() if names)
    if devices := found.get(wanted) or [name for name in present if name == wanted]:
        return devices
    raise InputError(f"there is no device {wanted!r} here: leave out --device, or choose from {', '.join(present)}")


def compute_type(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is slower than fp32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        capabilities = torch.cpu.get_capabilities() if device.type == "cpu" else {}
        native = bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
    return torch.bfloat16 if native else torch.float32


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return str(torch.cpu.get_capabilities().get("cpu_name", "cpu")) if device.type == "cpu" else device.type


def free_memory(device: torch.device) -> int | None:
    """Bytes, or None where the device shares the machine's memory."""
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else None
