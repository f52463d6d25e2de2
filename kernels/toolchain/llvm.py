"""The few things that dropbench asks of LLVM directly."""

from collections.abc import Collection

from llvmlite import binding


def target_machine(level: int = 3) -> binding.TargetMachine:
    """The baseline processor of this architecture, with position-independent code."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    binding.initialize_native_asmparser()
    return binding.Target.from_default_triple().create_target_machine(opt=level, reloc="pic", codemodel="small")


def defined(module: binding.ModuleRef) -> set[str]:
    """The functions that a module offers to others."""
    return {
        function.name
        for function in module.functions
        if not function.is_declaration and function.linkage == binding.Linkage.external
    }


def called(module: binding.ModuleRef) -> set[str]:
    """The functions that a module expects from others."""
    return {function.name for function in module.functions if function.is_declaration}


def hide_all_but(module: binding.ModuleRef, symbols: Collection[str]) -> None:
    for value in [*module.functions, *module.global_variables]:
        if not value.is_declaration and value.name not in symbols and not value.name.startswith("llvm."):
            value.linkage = "internal"


def optimize(module: binding.ModuleRef, machine: binding.TargetMachine, level: int) -> None:
    options = binding.create_pipeline_tuning_options(speed_level=level)
    # Objects have a few fields each. Unrolled and vector loops cost more to enter than they save.
    options.loop_unrolling = options.loop_vectorization = options.loop_interleaving = False
    builder = binding.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)
