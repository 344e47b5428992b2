// The geometric functions that are written out for each number of lanes.

#define T2 JOIN(T, 2)
#define T3 JOIN(T, 3)
#define T4 JOIN(T, 4)

BUILTIN T dot(T a, T b) { return a * b; }
BUILTIN T dot(T2 a, T2 b) { return fma(a.y, b.y, a.x * b.x); }
BUILTIN T dot(T3 a, T3 b) { return fma(a.z, b.z, dot(a.xy, b.xy)); }
BUILTIN T dot(T4 a, T4 b) { return fma(a.w, b.w, dot(a.xyz, b.xyz)); }

BUILTIN T3 cross(T3 a, T3 b) { return a.yzx * b.zxy - a.zxy * b.yzx; }
BUILTIN T4 cross(T4 a, T4 b) { return (T4)(cross(a.xyz, b.xyz), 0); }

HELPER T largest_lane(T v) { return fabs(v); }
HELPER T largest_lane(T2 v) { return at_least(fabs(v.x), fabs(v.y)); }
HELPER T largest_lane(T3 v) { return at_least(largest_lane(v.xy), fabs(v.z)); }
HELPER T largest_lane(T4 v) { return at_least(largest_lane(v.xyz), fabs(v.w)); }

// Each lane times `factor`, except that an infinity becomes 1.
HELPER T tame(T v, T factor) { return pick(isinf(v), copysign(ONE, v), v * factor); }
HELPER T2 tame(T2 v, T factor) { return (T2)(tame(v.x, factor), tame(v.y, factor)); }
HELPER T3 tame(T3 v, T factor) { return (T3)(tame(v.xy, factor), tame(v.z, factor)); }
HELPER T4 tame(T4 v, T factor) { return (T4)(tame(v.xyz, factor), tame(v.w, factor)); }
