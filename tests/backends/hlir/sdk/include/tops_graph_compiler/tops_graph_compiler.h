#pragma once

#include <cstddef>

namespace hlir {
class Module;
}

using topsgraphProgram = void*;
enum topsgraphResult { TOPS_GRAPH_SUCCESS, TOPS_GRAPH_ERROR_INVALID_INPUT };

topsgraphResult topsgraphCreateProgramFromModule(topsgraphProgram* program, hlir::Module* module);
topsgraphResult topsgraphCompileProgram(topsgraphProgram program, int count, const char** options);
topsgraphResult topsgraphGetBinSize(topsgraphProgram program, size_t* size);
topsgraphResult topsgraphGetBin(topsgraphProgram program, char* binary);
topsgraphResult topsgraphDestroyProgram(topsgraphProgram* program);
