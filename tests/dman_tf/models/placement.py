"""Where a traced graph's tensors would lie on a machine with a GPU, from the kernels' registry."""

from functools import cache

from tensorflow.python.framework.kernels import get_registered_kernels_for_op

_kernels = cache(lambda kind: get_registered_kernels_for_op(kind).kernel)
_NOWHERE = ("Const", "Placeholder", "NoOp")  # copied once, or put wherever they are used


def gpu_kernel(operation):
    types = {name: value.type for name, value in operation.node_def.attr.items() if value.type}
    return next(
        (
            kernel
            for device in ("GPU", "DEFAULT")
            for kernel in _kernels(operation.type)
            if kernel.device_type == device
            and all(
                types.get(c.name, 0) in (0, *c.allowed_values.list.type) for c in kernel.constraint
            )
        ),
        None,
    )


def on_host(operation, arguments, count):
    """For each of an operation's inputs or outputs."""
    kernel = gpu_kernel(operation)
    if "CPU" in operation.device or not kernel:
        return [True] * count
    attributes = operation.node_def.attr
    return [
        argument.name in kernel.host_memory_arg
        for argument in arguments
        for _ in range(
            attributes[argument.number_attr].i
            if argument.number_attr
            else len(attributes[argument.type_list_attr].list.type)
            if argument.type_list_attr
            else 1
        )
    ]


def copies(graph):
    """The tensors that cross between host and device, once equal operations have been merged."""
    first, merged, places, found = {}, {}, {}, {}
    used = {tensor.op for tensor in graph.outputs} | set(graph.control_outputs)
    for operation in reversed(graph.get_operations()):
        if operation in used:
            used |= {tensor.op for tensor in operation.inputs} | set(operation.control_inputs)
    for operation in (each for each in graph.get_operations() if each in used):
        sources = tuple(merged[tensor.name] for tensor in operation.inputs)
        is_constant = operation.type in _NOWHERE or (
            sources
            and all(places[source] is None and "Placeholder" not in source for source in sources)
            and operation.type != "ReadVariableOp"
        )
        if operation.type in ("Identity", "IdentityN") and not operation.device:
            merged |= {t.name: source for t, source in zip(operation.outputs, sources, strict=True)}
            continue
        settings = sorted((name, str(value)) for name, value in operation.node_def.attr.items())
        key = (operation.type, operation.device, sources, *settings)
        same = operation if operation.type == "Placeholder" else first.setdefault(key, operation)
        definition = operation.op_def
        outputs = on_host(operation, definition.output_arg, len(operation.outputs))
        for tensor, twin, place in zip(operation.outputs, same.outputs, outputs, strict=True):
            merged[tensor.name] = name = f"{operation.type} {twin.name}"
            places[name] = None if is_constant else place
        for source, place in zip(
            sources, on_host(operation, definition.input_arg, len(sources)), strict=True
        ):
            if places[source] not in (None, place) and not is_constant:
                found[source] = operation.name
    return found
