// Parses, decodes and links a PTX module, as the simulator's cuModuleLoadData does.
#include "lib/sim/ptx/program.h"
#include "test/fuzz/fuzz.h"

static void check_function(const sim_program *program, const sim_function *function) {
  require(function->entry <= function->end && function->end <= program->code.count,
          "a function lies inside the code");
  for (uint32_t pc = function->entry; pc < function->end; pc++) {
    const sim_instruction *in = &program->code.items[pc];
    require(in->run != NULL, "an instruction has a handler");
    for (size_t i = 0; i < in->operand_count; i++) {
      sim_operand operand = in->operands[i];
      require(operand.bank != SIM_REGISTERS || operand.index < function->registers,
              "a register is one of the function's");
      require(operand.bank != SIM_CONSTANTS || operand.index < program->constants.count,
              "a constant is one of the program's");
    }
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const sim_target target = {
      .architecture = 90, .newest_version = 90, .free_bytes = 1 << 20};
  char *text = strndup((const char *)data, size), error[SIM_TEXT_SIZE] = "";
  sim_program program;
  bool loaded = sim_load_program(text, &target, &program, error) == SIM_LOADED;
  free(text);
  require(loaded || *error, "an error has a message");
  for (size_t i = 0; loaded && i < program.functions.count; i++)
    check_function(&program, program.functions.items[i]);
  sim_release_program(&program);
  return 0;
}
