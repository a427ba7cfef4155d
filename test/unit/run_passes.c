// Running passes from C: failures, threads and fork.
#include "expect.h"
#include "ferrule/conversion.h"
#include "test/toy/toy.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static const char source[] = "func.func @f(%x: !toy.num<8>) -> !toy.num<8> {\n"
                             "  %a = toy.add %x, %x : !toy.num<8>, !toy.num<8> -> !toy.num<8>\n"
                             "  return %a : !toy.num<8>\n"
                             "}\n";

typedef struct outcome {
  fr_status status;
  char failed_pass[32];
  bool stamped;
} outcome;

static outcome run(const char *passes, bool verify_each) {
  MlirContext context = fr_context_create();
  MlirModule module = mlirModuleCreateParse(context, fr_str(source));
  const char *failed_pass;
  outcome result = {
      .status = fr_run_passes(mlirModuleGetOperation(module), passes, verify_each, &failed_pass)};
  snprintf(result.failed_pass, sizeof result.failed_pass, "%s", failed_pass ? failed_pass : "none");
  result.stamped = fr_get_attr(mlirBlockGetFirstOperation(mlirModuleGetBody(module)), "label").ptr;
  mlirModuleDestroy(module);
  mlirContextDestroy(context);
  return result;
}

static void expect_failure(const char *passes, const char *message, const char *culprit) {
  outcome result = run(passes, true);
  EXPECT_ERROR(result.status, message);
  EXPECT_TEXT(result.failed_pass, culprit);
  EXPECT(!result.stamped);
}

static void test_failures(void) {
  expect_failure("cse,toy-misbehave,func.func(toy-stamp)", "builtin.module: asked to fail",
                 "toy-misbehave");
  expect_failure("toy-misbehave{how=carry-on},func.func(toy-stamp)", "asked to fail",
                 "toy-misbehave");
  expect_failure("toy-misbehave{how=silent}", "pass toy-misbehave failed without", "toy-misbehave");
  expect_failure("toy-misbehave{how=invalid},func.func(toy-stamp)", "needs 1 operand",
                 "toy-misbehave");
  expect_failure("toy-finish,nothing", "'nothing' does not refer to a registered pass", "none");
  expect_failure("toy-all{size=1}", "no such option size", "none");
  EXPECT_OK(run("toy-misbehave{how=invalid}", false).status);
  EXPECT_OK(run("", true).status);
}

static bool claim_a_change(fr_builder *b, MlirOperation op) { return b && op.ptr; }

static void test_misused_drivers(void) {
  MlirContext context = fr_context_create();
  MlirModule module = mlirModuleCreateParse(context, fr_str(source));
  MlirOperation op = mlirModuleGetOperation(module);
  fr_capture *capture = fr_capture_begin(context);
  EXPECT(!fr_apply_rules(op, (fr_rules){&(fr_rule){"toy.add", claim_a_change}, 1}));
  EXPECT(!fr_apply_conversion(op, &(fr_conversion){.legal_if = "toy"}));
  fr_status status = fr_capture_end(capture, FR_CODE_INTERNAL);
  EXPECT_TEXT(fr_status_message(status), "rules still change the IR");
  EXPECT_ERROR(status, "needs `is_legal`");
  mlirModuleDestroy(module);
  mlirContextDestroy(context);
}

static void *compile_repeatedly(void *unused) {
  for (int i = 0; i < 10; i++) {
    outcome result = run("toy-all,convert-to-llvm", true);
    EXPECT_OK(result.status);
    EXPECT(result.stamped);
  }
  return unused;
}

static void test_threads_and_fork(void) {
  pthread_t threads[4];
  for (size_t i = 0; i < FR_COUNT(threads); i++)
    EXPECT(pthread_create(&threads[i], NULL, compile_repeatedly, NULL) == 0);
  for (size_t i = 0; i < FR_COUNT(threads); i++)
    EXPECT(pthread_join(threads[i], NULL) == 0);

  pid_t child = fork();
  if (child == 0) {
    compile_repeatedly(NULL);
    _exit(0);
  }
  int ending;
  EXPECT(waitpid(child, &ending, 0) == child && ending == 0);
}

int main(void) {
  EXPECT_OK(toy_register());
  test_threads_and_fork();
  test_failures();
  test_misused_drivers();
  return 0;
}
