from graphlib import CycleError, TopologicalSorter

import grimp
import pytest


def test_no_files_import_each_other_even_for_types_or_inside_a_function():
    graph = grimp.build_graph("dialsweep", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))
