// The element-wise functions that give a bool, for any type of number. They have no `&&` or `||`,
// whose branches would keep a loop from being vectorised.
//
//     PHI_PREDICATE(name, how many of x and y it reads, expression)
//
// Whoever includes this file defines PHI_PREDICATE first.

PHI_PREDICATE(equal, 2, x == y)
PHI_PREDICATE(not_equal, 2, x != y)
PHI_PREDICATE(less_than, 2, x < y)
PHI_PREDICATE(less_equal, 2, x <= y)
PHI_PREDICATE(greater_than, 2, x > y)
PHI_PREDICATE(greater_equal, 2, x >= y)
PHI_PREDICATE(isfinite, 1, x - x == 0)
PHI_PREDICATE(isinf, 1, (x == x) & (x - x != 0))
PHI_PREDICATE(isnan, 1, x != x)
PHI_PREDICATE(logical_and, 2, (x != 0) & (y != 0))
PHI_PREDICATE(logical_or, 2, (x != 0) | (y != 0))
PHI_PREDICATE(logical_xor, 2, (x != 0) != (y != 0))
PHI_PREDICATE(logical_not, 1, x == 0)

#undef PHI_PREDICATE
