// An artifact's description as JSON.
#ifndef FERRULE_RUNTIME_FORMAT_MANIFEST_H
#define FERRULE_RUNTIME_FORMAT_MANIFEST_H

#include "lib/runtime/artifact.h"
#include "lib/runtime/bytes.h"
#include "lib/runtime/format/allocations.h"
#include "lib/runtime/text.h"

// Places the host code at the start of the images.
void fr_manifest_write(fr_text *text, const fr_artifact *artifact);
// *out points into `images` and into memory of `owner`. Its only NULL string is an absent init
// symbol, and the text of a constant dimension.
fr_status fr_manifest_read(fr_allocations *owner, fr_bytes manifest, fr_bytes images,
                           fr_artifact *out);

#endif
