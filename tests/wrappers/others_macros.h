/* Macros of libraries that programs include before gpumem. */

/* Qt */
#define slots
#define signals public
#define emit
#define foreach(variable, container) for (variable : container)
#define forever for (;;)

/* Unreal Engine, and Apple's AssertMacros.h */
#define check(condition) ((void)(condition))
#define verify(condition) ((void)(condition))
#define ensure(condition) ((void)(condition))
#define require(condition, label) ((void)(condition))

/* windows.h */
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define small char
#define near
#define far
#define interface struct

/* X11 */
#define None 0L
#define Bool int
#define Status int
#define Success 0
