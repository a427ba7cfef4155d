// Passes and pipelines in C, with options, as entries of MLIR's registry.
#include "lib/bridge/passes.h"
#include "lib/bridge/bridge.hpp"

#include <llvm/ADT/StringExtras.h>
#include <mlir/InitAllPasses.h>
#include <mlir/Pass/Pass.h>
#include <mlir/Pass/PassManager.h>

#include <map>
#include <mutex>
#include <shared_mutex>

using namespace mlir;
using namespace ferrule;
using mlir::detail::PassOptions;

struct fr_options {
  // `Owner` is Pass or PassOptions, which parses, prints and copies the values.
  template <typename Owner> fr_options(Owner &owner, const fr_option_def *defs) {
    for (const fr_option_def *def = defs; def && def->name; def++) {
      StringRef fallback = def->fallback;
      int64_t number = 0;
      if (def->kind == FR_OPTION_BOOL)
        declare(owner, *def, bools, fallback == "true" || fallback == "1");
      else if (def->kind == FR_OPTION_INT)
        declare(owner, *def, ints, fallback.getAsInteger(0, number) ? 0 : number);
      else
        declare(owner, *def, strings, fallback.str());
    }
  }

  // Takes the value of each option that `other` declares with the same kind.
  void inherit(const fr_options &other) {
    copyShared(other.bools, bools);
    copyShared(other.ints, ints);
    copyShared(other.strings, strings);
  }

  template <typename T> using List = std::vector<std::unique_ptr<PassOptions::Option<T>>>;

  template <typename T> static const T *find(const List<T> &list, StringRef name) {
    for (const auto &option : list)
      if (option->ArgStr == name)
        return &option->getValue();
    return nullptr;
  }

  List<bool> bools;
  List<int64_t> ints;
  List<std::string> strings;

private:
  template <typename Owner, typename T>
  static void declare(Owner &owner, const fr_option_def &def, List<T> &list, const T &fallback) {
    list.push_back(std::make_unique<typename Owner::template Option<T>>(
        owner, def.name, llvm::cl::desc(def.summary), llvm::cl::init(fallback)));
  }

  template <typename T> static void copyShared(const List<T> &from, List<T> &to) {
    for (auto &option : to)
      if (const T *value = find(from, option->ArgStr))
        option->setValue(*value);
  }
};

struct fr_pipeline {
  OpPassManager &manager;
  std::string errors;
};

namespace {

class TablePass final : public Pass {
public:
  explicit TablePass(const fr_pass_def &def)
      : Pass(idOf(&def), StringRef(def.anchor ? def.anchor : "builtin.module")),
        options(static_cast<Pass &>(*this), def.options), def(def) {}

  StringRef getName() const override { return def.flag; }
  StringRef getArgument() const override { return def.flag; }
  StringRef getDescription() const override { return def.summary; }

  // A registry entry under a dialect's own name must carry its TypeID, which a name does not
  // give. An entry under another name may load whatever it likes.
  void getDependentDialects(DialectRegistry &registry) const override {
    for (StringRef name : splitNames(def.depends))
      registry.insert(TypeID::get<void>(), ("(" + name + ")").str(),
                      [name](MLIRContext *context) { return loadDialect(context, name); });
  }

  fr_options options;

protected:
  using Pass::canScheduleOn;
  bool canScheduleOn(RegisteredOperationName name) const override {
    return name.getStringRef() == getOpName();
  }

  LogicalResult initialize(MLIRContext *context) override {
    for (StringRef name : splitNames(def.depends))
      if (!context->getLoadedDialect(name))
        return emitError(UnknownLoc::get(context))
               << "pass " << def.flag << " depends on the unknown dialect '" << name << "'";
    return success();
  }

  void runOnOperation() override {
    MlirOperation op = wrap(getOperation());
    if (!(def.run ? def.run(op, &options) : fr_apply_rules(op, def.rules)))
      signalPassFailure();
  }

  std::unique_ptr<Pass> clonePass() const override { return std::make_unique<TablePass>(def); }

private:
  const fr_pass_def &def;
};

struct PipelineOptions {
  explicit PipelineOptions(const fr_pipeline_def &def) : values(parser, def.options) {}
  PassOptions parser;
  fr_options values;
};

LogicalResult buildPipeline(const fr_pipeline_def &def, OpPassManager &manager, StringRef text,
                            function_ref<LogicalResult(const Twine &)> report) {
  PipelineOptions options(def);
  fr_pipeline pipeline{manager, {}};
  llvm::raw_string_ostream errors(pipeline.errors);
  if (failed(options.parser.parseFromString(text, errors)))
    return report(Twine("bad options for ") + def.flag + ": " + pipeline.errors);
  // So that fr_pipeline_add_with can place a pass under its anchor.
  OpPassManager::Nesting nesting = manager.getNesting();
  manager.setNesting(OpPassManager::Nesting::Implicit);
  def.build(&pipeline, &options.values);
  manager.setNesting(nesting);
  return pipeline.errors.empty() ? success() : report(pipeline.errors);
}

bool isFlag(StringRef name) {
  return !name.empty() && llvm::isAlpha(name[0]) &&
         llvm::all_of(name, [](char c) { return llvm::isAlnum(c) || c == '-' || c == '_'; });
}

// What is wrong with `option`, or null.
const char *faultOf(const fr_option_def *option, const fr_option_def *first) {
  if (!isFlag(option->name))
    return "a name is made of letters, digits and dashes";
  for (; first != option; first++)
    if (StringRef(first->name) == option->name)
      return "it is declared twice";
  StringRef fallback = option->fallback;
  int64_t number = 0;
  switch (option->kind) {
  case FR_OPTION_BOOL:
    return llvm::is_contained({"", "true", "false", "1", "0"}, fallback)
               ? nullptr
               : "its default is neither true nor false";
  case FR_OPTION_INT:
    return !fallback.empty() && fallback.getAsInteger(0, number) ? "its default is no integer"
                                                                 : nullptr;
  case FR_OPTION_STRING:
    return nullptr;
  }
  return "its kind is unknown";
}

// The opt driver registers these only once it runs, and LLVM aborts if one is a pass's flag by
// then.
bool isOptionOfDriver(StringRef flag) {
  static const char names[] =
      "allow-unregistered-dialect,dialect-docs,dump-pass-pipeline,elide-resource-data-from-"
      "bytecode,"
      "emit-bytecode,emit-bytecode-version,help-all,irdl-file,list-passes,load-dialect-plugin,"
      "load-pass-plugin,load-plugin,log-actions-to,log-mlir-actions-filter,no-implicit-module,o,"
      "output-split-marker,p,pass-pipeline,profile-actions-to,remark-format,remark-policy,"
      "remarks-output-file,run-reproducer,show-dialects,split-input-file,verify-diagnostics,"
      "verify-each,verify-roundtrip";
  return flag.starts_with("mlir-") || flag.starts_with("remarks-filter") ||
         llvm::is_contained(splitNames(names), flag);
}

fr_status checkEntry(const char *flag, const fr_option_def *options) {
  if (!isFlag(flag))
    return fr_status_create(FR_CODE_ARGUMENT,
                            "'%s' is no flag for a pass: use letters, digits and dashes",
                            flag ? flag : "");
  if (PassInfo::lookup(flag) || PassPipelineInfo::lookup(flag) || isOptionOfDriver(flag) ||
      llvm::cl::getRegisteredOptions().contains(flag))
    return fr_status_create(FR_CODE_ARGUMENT, "the flag --%s is taken", flag);
  for (const fr_option_def *option = options; option && option->name; option++)
    if (const char *fault = faultOf(option, options))
      return fr_status_create(FR_CODE_ARGUMENT, "option '%s' of --%s: %s", option->name, flag,
                              fault);
  return FR_OK;
}

// Finds the first pass that fails or emits an error, and stops the run after it.
class Blame final : public PassInstrumentation {
public:
  Blame(const bool &sawError, StringRef &flag) : sawError(sawError), flag(flag) {}

  void runBeforePass(Pass *pass, Operation *) override {
    if (!flag.empty())
      signalPassFailure(pass);
  }
  void runAfterPass(Pass *pass, Operation *op) override {
    if (sawError)
      runAfterPassFailed(pass, op);
  }
  void runAfterPassFailed(Pass *pass, Operation *op) override {
    if (flag.empty() && !pass->getArgument().empty())
      flag = StringAttr::get(op->getContext(), pass->getArgument()).getValue();
  }

private:
  const bool &sawError;
  StringRef &flag;
};

class Stop final : public PassInstrumentation {
public:
  explicit Stop(function_ref<bool()> isWanted) : isWanted(isWanted) {}

  void runBeforePass(Pass *pass, Operation *) override {
    if (isWanted())
      signalPassFailure(pass);
  }

private:
  function_ref<bool()> isWanted;
};

struct RegisteredPasses {
  std::map<StringRef, const fr_pass_def *> passes;
  std::map<StringRef, const fr_pipeline_def *> pipelines;
  std::shared_mutex lock; // for MLIR's registry too
};

// The first call also registers upstream's passes with MLIR.
RegisteredPasses &registeredPasses() {
  static RegisteredPasses *const all = [] {
    registerAllPasses();
    return new RegisteredPasses;
  }();
  return *all;
}

template <typename Def>
const Def *entryAt(const std::map<StringRef, const Def *> &all, size_t index) {
  const std::shared_lock lock(registeredPasses().lock);
  return index < all.size() ? std::next(all.begin(), index)->second : nullptr;
}

fr_status addPasses(OpPassManager &manager, const char *passes) {
  const std::shared_lock lock(registeredPasses().lock);
  fr_pipeline pipeline{manager, {}};
  fr_pipeline_add(&pipeline, passes);
  if (pipeline.errors.empty())
    return FR_OK;
  return fr_status_create(FR_CODE_ARGUMENT, "%s", StringRef(pipeline.errors).trim().str().c_str());
}

} // namespace

void fr_bridge_register_upstream_passes(void) { registeredPasses(); }

const fr_pass_def *fr_bridge_pass_at(size_t index) {
  return entryAt(registeredPasses().passes, index);
}

const fr_pipeline_def *fr_bridge_pipeline_at(size_t index) {
  return entryAt(registeredPasses().pipelines, index);
}

fr_status fr_bridge_split_passes(const char *passes, void (*visit)(const char *pass, void *data),
                                 void *data) {
  OpPassManager manager("builtin.module");
  FR_TRY(addPasses(manager, passes));
  for (Pass &pass : manager.getPasses()) {
    std::string text;
    llvm::raw_string_ostream out(text);
    pass.printAsTextualPipeline(out);
    visit(text.c_str(), data);
  }
  return FR_OK;
}

uint64_t fr_count(fr_statistic *statistic, uint64_t amount) {
  return __atomic_add_fetch(&statistic->total, amount, __ATOMIC_RELAXED);
}

bool fr_option_bool(const fr_options *options, const char *name) {
  const bool *value = fr_options::find(options->bools, name);
  return value && *value;
}

int64_t fr_option_int(const fr_options *options, const char *name) {
  const int64_t *value = fr_options::find(options->ints, name);
  return value ? *value : 0;
}

const char *fr_option_string(const fr_options *options, const char *name) {
  const std::string *value = fr_options::find(options->strings, name);
  return value ? value->c_str() : "";
}

void fr_pipeline_add(fr_pipeline *pipeline, const char *passes) {
  llvm::raw_string_ostream errors(pipeline->errors);
  if (failed(parsePassPipeline(passes, pipeline->manager, errors)) && pipeline->errors.empty())
    errors << "cannot add '" << passes << "'";
}

void fr_pipeline_refuse(fr_pipeline *pipeline, const char *reason) {
  pipeline->errors.append(reason).append("\n");
}

void fr_pipeline_add_with(fr_pipeline *pipeline, const char *flag, const fr_options *options) {
  const RegisteredPasses &all = registeredPasses();
  if (auto found = all.passes.find(flag); found != all.passes.end()) {
    auto pass = std::make_unique<TablePass>(*found->second);
    pass->options.inherit(*options);
    pipeline->manager.addPass(std::move(pass));
  } else if (auto inner = all.pipelines.find(flag); inner != all.pipelines.end()) {
    PipelineOptions inherited(*inner->second);
    inherited.values.inherit(*options);
    inner->second->build(pipeline, &inherited.values);
  } else {
    fr_pipeline_add(pipeline, flag);
  }
}

fr_status fr_register_pass(const fr_pass_def *pass) {
  RegisteredPasses &all = registeredPasses();
  const std::scoped_lock lock(all.lock);
  FR_TRY(checkEntry(pass->flag, pass->options));
  if (!pass->run && !pass->rules.count)
    return fr_status_create(FR_CODE_ARGUMENT, "--%s has neither `run` nor `rules`", pass->flag);
  for (const fr_rule &rule : ArrayRef(pass->rules.items, pass->rules.count))
    if (!rule.apply)
      return fr_status_create(FR_CODE_ARGUMENT, "a rule of --%s has no `apply`", pass->flag);
  for (const fr_statistic *statistic : rowsOf<fr_statistic>(pass->statistics))
    if (!isFlag(statistic->name))
      return fr_status_create(FR_CODE_ARGUMENT,
                              "a statistic of --%s needs a name of letters, digits and dashes",
                              pass->flag);
  registerPass([pass] { return std::make_unique<TablePass>(*pass); });
  all.passes[pass->flag] = pass;
  return FR_OK;
}

fr_status fr_register_pipeline(const fr_pipeline_def *pipeline) {
  RegisteredPasses &all = registeredPasses();
  const std::scoped_lock lock(all.lock);
  FR_TRY(checkEntry(pipeline->flag, pipeline->options));
  if (!pipeline->build)
    return fr_status_create(FR_CODE_ARGUMENT, "--%s has no `build`", pipeline->flag);
  registerPassPipeline(
      pipeline->flag, pipeline->summary,
      [pipeline](OpPassManager &manager, StringRef options, auto report) {
        return buildPipeline(*pipeline, manager, options, report);
      },
      [pipeline](auto describe) { describe(PipelineOptions(*pipeline).parser); });
  all.pipelines[pipeline->flag] = pipeline;
  return FR_OK;
}

fr_status fr_run_passes(MlirOperation module, const char *passes, bool verify_each,
                        const char **failed_pass) {
  return fr_bridge_run_passes(module, passes, verify_each, failed_pass, nullptr, nullptr);
}

fr_status fr_bridge_run_passes(MlirOperation module, const char *passes, bool verify_each,
                               const char **failed_pass, bool (*should_stop)(void *context),
                               void *context) {
  if (failed_pass)
    *failed_pass = nullptr;
  Operation *root = unwrap(module);
  PassManager manager(root->getName());
  manager.enableVerifier(verify_each);
  FR_TRY(addPasses(manager, passes));

  bool sawError = false;
  StringRef flag;
  manager.addInstrumentation(std::make_unique<Blame>(sawError, flag));
  bool stopped = false;
  const auto stops = [&] { return stopped = stopped || (should_stop && should_stop(context)); };
  manager.addInstrumentation(std::make_unique<Stop>(stops));
  fr_capture *capture = fr_capture_begin(wrap(root->getContext()));
  const ScopedDiagnosticHandler watcher(root->getContext(), [&](Diagnostic &diagnostic) {
    sawError |= diagnostic.getSeverity() == DiagnosticSeverity::Error;
    return failure();
  });
  bool passed = succeeded(manager.run(root));
  fr_status status = fr_capture_end(capture, FR_CODE_INTERNAL);
  if (stopped && !status)
    return fr_status_create(FR_CODE_STOPPED, "the compilation was stopped");
  if (!passed && !status)
    status =
        fr_status_create(FR_CODE_INTERNAL, "pass %s failed without a message", flag.str().c_str());
  if (failed_pass)
    *failed_pass = flag.data();
  return status;
}
