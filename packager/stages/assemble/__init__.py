"""The assemble stage: the backend's wheel, unpacked, with the native code where it belongs."""

from dataclasses import replace

from packager.files import empty_folder
from packager.stages.assemble.layout import lay_out, unpack_backend_wheel
from packager.stages.assemble.purity import require_native_code
from packager.stages.assemble.python_tags import check_module_suffixes, python_tags
from packager.stages.assemble.sonames import merge_soname_chains
from packager.stages.assemble.strip import strip_binaries
from packager.stages.context import Context
from packager.stages.tree_editor import TreeEditor
from packager.stages.values import Compiled
from packager.toolchains.compilers import Compilers
from packager.wheels.tree import WheelTree


def assemble(context: Context, compilers: Compilers, built: Compiled) -> WheelTree:
    workspace, python = context.workspace, context.python
    wheel = workspace.backend_wheel / built.wheel
    job = workspace.job
    tree = unpack_backend_wheel(wheel, empty_folder(workspace.tree))
    lay_out(tree, job.settings.layout, workspace.places(compilers.prefix), job.platform)
    if not job.platform.is_pure:
        require_native_code(tree, built, workspace)
    editor = TreeEditor(tree, workspace, compilers, context.log("assemble"))
    merge_soname_chains(editor)
    strip_binaries(editor)
    if compilers.cross:
        check_module_suffixes(editor, python)
    interpreter, abi = python_tags(editor, python)
    platform = job.platform.fill(job.platform.system.unrepaired_tag)
    name = replace(tree.name, python=interpreter, abi=abi, platform=platform)
    tree = WheelTree(tree.root, name)
    tree.write_wheel_file()
    return tree
