// An ordered set of objects, in the C library's balanced tree. No two may be equal.
#pragma once

#include <stdbool.h>

typedef struct {
  int (*order)(const void *a, const void *b);
  void *root;
} tree;

bool tree_add(tree *t, void *item); // false for want of memory
void tree_remove(tree *t, const void *item);
void *tree_from(const tree *t, const void *key); // the first that is not before it, or NULL
void tree_clear(tree *t, void (*release)(void *item));
