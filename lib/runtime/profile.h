// Recording launches in a profile.
#ifndef FERRULE_RUNTIME_PROFILE_H
#define FERRULE_RUNTIME_PROFILE_H

#include "ferrule/profile.h"
#include "lib/runtime/artifact.h"

// The site's message is the kernel's name.
fr_status fr_profile_begin_launch(fr_profile *profile, const fr_artifact_site *site,
                                  double operations, double bytes);
// Does nothing if no launch has begun.
void fr_profile_end_launch(fr_profile *profile);

#endif
