"""Store torch's tensors, modules, optimisers and schedulers as a label and plain fields.

Loading imports nothing but torch, and calls no constructor. A class is looked up among those
already imported, and an object is made by filling in its attributes.
"""

import sys
from collections.abc import Iterator
from typing import Any

# Other parts of torch, such as `fx` and `jit`, have modules that run the code in their state.
PLAIN_PARTS = ("torch.nn.modules.", "torch.optim.")


def parts_of(value: Any) -> tuple[str, Any] | None:
    """Return a torch object's label and fields, or None if it cannot be stored as data."""
    if (torch := sys.modules.get("torch")) is None:
        return None
    if isinstance(value, torch.Tensor) and value.layout is torch.strided:
        return "tensor", {
            "bytes": value.detach().cpu().reshape(-1).clone().view(torch.uint8).numpy(),
            "shape": list(value.shape),
            "dtype": value.dtype,
            "device": value.device,
            "is_parameter": isinstance(value, torch.nn.Parameter),
            "requires_grad": value.requires_grad and value.is_leaf,
            "grad": value.grad if value.is_leaf else None,
        }
    if isinstance(value, torch.dtype | torch.device):
        return type(value).__name__, str(value).removeprefix("torch.")
    if isinstance(value, torch.Size):
        return "Size", list(value)
    if isinstance(value, torch.Generator):
        return "Generator", [value.device, value.get_state()]
    if isinstance(value, type):
        return ("class", _label(value)) if _is_plain(value) else None
    if _is_plain(type(value)):
        return _label(type(value)), getattr(value, "__getstate__", lambda: vars(value))()
    return None


def assembled(label: str, fields: Any, fresh: Any) -> Any:
    """Make a torch object from its label and fields. `fresh` is its counterpart in a new agent."""
    import torch

    match label:
        case "tensor":
            flat = torch.empty(len(fields["bytes"]), dtype=torch.uint8)
            flat.numpy()[:] = fields["bytes"]
            tensor = flat.view(fields["dtype"]).reshape(fields["shape"]).to(fields["device"])
            tensor = torch.nn.Parameter(tensor, False) if fields["is_parameter"] else tensor
            tensor.requires_grad, tensor.grad = fields["requires_grad"], fields["grad"]
            return tensor
        case "dtype" if isinstance(vars(torch).get(fields), torch.dtype):
            return vars(torch)[fields]
        case "device":
            is_here = torch.device(fields).type == getattr(_accelerator(), "type", None)
            return torch.device(fields if is_here else "cpu")
        case "Size":
            return torch.Size(fields)
        case "Generator":
            return torch.Generator(fields[0]).set_state(fields[1])
        case "class":
            return _imported_class(fields, fresh)
    instance: Any = object.__new__(_imported_class(label, type(fresh)))
    getattr(instance, "__setstate__", vars(instance).update)(fields)
    return instance


def _accelerator() -> Any:
    accelerator = getattr(sys.modules["torch"], "accelerator", None)
    return accelerator.current_accelerator() if accelerator and accelerator.is_available() else None


def _bases() -> tuple[type, ...]:
    torch = sys.modules["torch"]
    return torch.nn.Module, torch.optim.Optimizer, torch.optim.lr_scheduler.LRScheduler


def _is_plain(cls: type) -> bool:
    homes = [base.__module__ for base in cls.__mro__ if base.__module__.startswith("torch.")]
    return issubclass(cls, _bases()) and all(home.startswith(PLAIN_PARTS) for home in homes)


def _label(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def _imported_class(label: str, likeliest: Any) -> type:
    """Find an imported class by its name, in whichever module.

    A script's class is `__main__:Net` when it runs and `script:Net` when it is imported.
    """
    name = label.partition(":")[2]
    found = [cls for cls in _descendants(*_bases()) if cls.__qualname__ == name and _is_plain(cls)]
    if not found:
        raise TypeError(f"the saved agent holds a {name}; import that class before loading it")
    return max(reversed(found), key=lambda cls: (cls is likeliest, _label(cls) == label))


def _descendants(*classes: type) -> Iterator[type]:
    for cls in classes:
        yield cls
        yield from _descendants(*cls.__subclasses__())
