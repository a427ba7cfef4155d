// A pass that fails on a valid graph is reported with its name, the user's line and a reproducer.
#include "lib/compiler/bug_report.h"
#include "ferrule/compiler.h"
#include "ferrule/pass.h"
#include "ferrule/tools.h"
#include "lib/ir/inspect.h"
#include "test/unit/expect.h"

#include <sys/wait.h>
#include <unistd.h>

static const char program[] = "func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {\n"
                              "  %y = graph.exp %x : tensor<2xf32> -> tensor<2xf32>\n"
                              "  return %y : tensor<2xf32>\n"
                              "}";
static const char passes[] = "graph-simplify,graph-fuse{fuse=false},test-stumble";

static bool stumble(MlirOperation module, const fr_options *options) {
  (void)options;
  fr_arena arena = {0};
  fr_op_list ops = fr_collect_ops(&arena, module, "math.exp");
  bool passed = !ops.count || fr_op_error(ops.items[0], "stumbled");
  fr_arena_release(&arena);
  return passed;
}

static const fr_pass_def stumbling_pass = {
    .flag = "test-stumble", .summary = "Fail at math.exp", .run = stumble};

static fr_status report(MlirContext context) {
  MlirModule module;
  EXPECT_OK(fr_parse_module(context, program, strlen(program), "net.mlir", &module));
  MlirOperation source = mlirModuleGetOperation(module), copy = mlirOperationClone(source);
  const char *pass = NULL;
  fr_status failure = fr_run_passes(copy, passes, false, &pass);
  EXPECT(failure && pass);
  fr_status status = fr_report_bug(failure, pass, source, passes);
  mlirOperationDestroy(copy);
  mlirModuleDestroy(module);
  return status;
}

// In a process of its own, as ferrule-opt with one more pass.
static void expect_reproduced(const char *self, const char *path) {
  int ends[2], status;
  EXPECT(pipe(ends) == 0);
  pid_t child = fork();
  if (!child) {
    dup2(ends[1], STDERR_FILENO);
    execl(self, self, "--run-reproducer", path, (char *)NULL);
    _exit(127);
  }
  close(ends[1]);
  char errors[4096] = "";
  FILE *output = fdopen(ends[0], "r");
  EXPECT(output && fread(errors, 1, sizeof errors - 1, output) > 0);
  fclose(output);
  EXPECT(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 1);
  EXPECT_TEXT(errors, "net.mlir:2:8: error: math.exp: stumbled");
}

int main(int argc, char **argv) {
  EXPECT_OK(fr_initialize());
  EXPECT_OK(fr_register_pass(&stumbling_pass));
  if (argc > 1)
    return fr_opt_main(argc, argv);

  char folder[] = "/tmp/ferrule-bug-report-XXXXXX";
  EXPECT(mkdtemp(folder) && setenv("TMPDIR", folder, 1) == 0);
  MlirContext context = fr_context_create();
  fr_status status = report(context);
  const char *message = fr_status_message(status);
  EXPECT(fr_status_code(status) == FR_CODE_INTERNAL);
  EXPECT_TEXT(message, "net.mlir:2:8: math.exp: stumbled");
  EXPECT_TEXT(message, "a bug in Ferrule, in test-stumble,");
  EXPECT_TEXT(message, "ferrule-opt --run-reproducer /tmp/ferrule-bug-report-");
  const char *path = strstr(message, folder);
  EXPECT(path);
  expect_reproduced(argv[0], path);
  EXPECT(unlink(path) == 0 && rmdir(folder) == 0);
  fr_status_destroy(status);

  // With nowhere to write, the rest of the report stands.
  status = report(context);
  EXPECT(!strstr(fr_status_message(status), "--run-reproducer"));
  EXPECT_ERROR(status, "a bug in Ferrule, in test-stumble,");
  mlirContextDestroy(context);
  return 0;
}
