// An artifact's description as JSON.
#ifndef FERRULE_RUNTIME_FORMAT_MANIFEST_H
#define FERRULE_RUNTIME_FORMAT_MANIFEST_H

#include "lib/runtime/artifact.h"
#include "lib/runtime/bytes.h"
#include "lib/runtime/format/allocations.h"
#include "lib/runtime/text.h"

// Appends the code to `images`, and the JSON that locates it there to `text`.
void fr_manifest_write(fr_text *text, fr_text *images, const fr_artifact *artifact);
// *out points into `images` and into memory of `owner`. Its only NULL strings are an absent init
// symbol or GPU target, and the text of a constant dimension.
fr_status fr_manifest_read(fr_allocations *owner, fr_bytes manifest, fr_bytes images,
                           fr_artifact *out);

#endif
