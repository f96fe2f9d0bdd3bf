#include "runtime/base/tree.h"

#include <search.h>
#include <stddef.h>

bool tree_add(tree *t, void *item) {
  return tsearch(item, &t->root, t->order);
}

void tree_remove(tree *t, const void *item) {
  tdelete(item, &t->root, t->order);
}

typedef struct {
  const tree *tree;
  const void *key, *best;
} search;

static int order_and_remember(const void *data, const void *item) {
  search *s = (search *)data;
  int order = s->tree->order(s->key, item);
  if (order <= 0) s->best = item;
  return order;
}

void *tree_from(const tree *t, const void *key) {
  search s = {t, key, NULL};
  tfind(&s, &t->root, order_and_remember);
  return (void *)s.best;
}

static void keep(void *item) {
  (void)item;
}

void tree_clear(tree *t, void (*release)(void *item)) {
  tdestroy(t->root, release ? release : keep);
  t->root = NULL;
}
