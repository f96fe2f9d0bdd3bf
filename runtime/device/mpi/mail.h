// Carries commands between ranks, as many as have gathered in one message.
#pragma once
#include "runtime/device/mpi/command.h"

typedef void command_handler(int from, const command *c, const void *payload);

// Commands wait for mail_flush, unless there are very many.
void mail_post(int to, const command *c, const void *payload);
void mail_flush(void);

// Hands over those that have arrived, and frees what has been sent. False if nothing happened.
bool mail_poll(command_handler *handle);

size_t mail_bytes_unsent(void);

typedef struct {
  uint64_t bytes, messages;
} message_count;

message_count mail_sent_to(int rank);
