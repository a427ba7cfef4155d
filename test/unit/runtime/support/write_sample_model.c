// write-sample-model FUNCTIONS.fer LAYER.fer
#include "test/unit/expect.h"
#include "test/unit/runtime/support/sample_model.h"

static void save(fr_artifact artifact, const char *path) {
  fr_model *model;
  EXPECT_OK(load_sample(artifact, &model));
  EXPECT_OK(fr_model_save(model, path));
  fr_model_destroy(model);
}

int main(int count, char **words) {
  EXPECT(count == 3);
  save(sample_functions(), words[1]);
  save(sample_weighted(), words[2]);
  return 0;
}
