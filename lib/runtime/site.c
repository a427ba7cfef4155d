#include "lib/runtime/site.h"

#include "lib/runtime/text.h"

#include <inttypes.h>

static const fr_artifact_site *find_site(const fr_artifact *artifact, int64_t site) {
  return (size_t)site < artifact->site_count ? &artifact->sites[site] : NULL;
}

fr_status fr_site_locate(const fr_artifact *artifact, int64_t site, fr_status status) {
  const fr_artifact_site *found = find_site(artifact, site);
  if (!found || !*found->file)
    return status;
  return fr_status_prefix(status, "%s:%" PRId64 ":%" PRId64, found->file, found->line,
                          found->column);
}

// Appends the placeholder or character at `at`, and returns its length.
static size_t expand(fr_text *text, const char *at, const int64_t *values) {
  if (at[0] == '{' && at[1] >= '0' && at[1] < '0' + FR_ABI_FAILURE_VALUES) {
    int64_t value = values[at[1] - '0'];
    if (at[2] == '}') {
      fr_text_format(text, "%" PRId64, value);
      return 3;
    }
    if (at[2] == 'u' && at[3] == '}') {
      fr_text_format(text, "%" PRIu64, (uint64_t)value);
      return 4;
    }
  }
  fr_text_append(text, at, 1);
  return at[0] == '{' && at[1] == '{' ? 2 : 1;
}

fr_status fr_site_report(const fr_artifact *artifact, const fr_failure *failure) {
  const fr_artifact_site *site = find_site(artifact, failure->site);
  fr_status status;
  if (site && *site->message) {
    fr_text text = {0};
    for (const char *at = site->message; *at;)
      at += expand(&text, at, failure->values);
    status = fr_text_into_status(&text, site->code);
  } else {
    status =
        fr_status_create(FR_CODE_INTERNAL,
                         "a check failed at site %" PRId64 ", which has no message", failure->site);
  }
  return fr_site_locate(artifact, failure->site, status);
}
