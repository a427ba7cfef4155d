// How Ferrule's functions report failure. Part of libferrule-rt.
#ifndef FERRULE_STATUS_H
#define FERRULE_STATUS_H

#define FR_API __attribute__((visibility("default")))
#define FR_PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define FR_COUNT(array) (sizeof(array) / sizeof((array)[0]))

#ifdef __cplusplus
#define FR_BEGIN_DECLS extern "C" {
#define FR_END_DECLS }
#else
#define FR_BEGIN_DECLS
#define FR_END_DECLS
#endif

FR_BEGIN_DECLS

// Artifacts store these numbers: add codes at the end only.
typedef enum fr_code {
  FR_CODE_OK = 0,
  FR_CODE_ARGUMENT = 1,    // a bad argument that no code below describes
  FR_CODE_SHAPE = 2,       // a wrong rank, size or axis
  FR_CODE_DTYPE = 3,       // a wrong element type
  FR_CODE_DEVICE = 4,      // a value on the wrong device
  FR_CODE_INDEX = 5,       // an index out of range
  FR_CODE_FORMAT = 6,      // a file or text that is damaged or of another kind
  FR_CODE_IO = 7,          // the system refused to read or write
  FR_CODE_MEMORY = 8,      // out of memory
  FR_CODE_UNSUPPORTED = 9, // valid, but not on this machine or target
  FR_CODE_INTERNAL = 10,   // a bug in Ferrule
  FR_CODE_STOPPED = 11,    // the caller's `should_stop` asked for it
} fr_code;

// NULL on success; otherwise the receiver owns it and must pass it on or destroy it.
typedef struct fr_error *fr_status;
#define FR_OK ((fr_status)0)

// Returns early on failure, so it suits code that owns nothing yet.
#define FR_TRY(expression)                                                                         \
  do {                                                                                             \
    fr_status fr_tried = (expression);                                                             \
    if (fr_tried)                                                                                  \
      return fr_tried;                                                                             \
  } while (0)

// Never returns FR_OK: without memory it gives a static FR_CODE_MEMORY status.
FR_API fr_status fr_status_create(fr_code code, const char *format, ...) FR_PRINTF(2, 3)
    __attribute__((returns_nonnull));
// Takes `status` and returns it with a further line of context. FR_OK passes through.
FR_API fr_status fr_status_note(fr_status status, const char *format, ...) FR_PRINTF(2, 3);
FR_API fr_code fr_status_code(fr_status status);
// Lives as long as the status. Starts with "file:line:column: " where there is a source line.
FR_API const char *fr_status_message(fr_status status);
FR_API void fr_status_destroy(fr_status status);

FR_END_DECLS
#endif
