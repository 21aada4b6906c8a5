/*
 * Answers a prompt, or continues it if the model has no chat template.
 *
 *   cc generate.c $(pkg-config --cflags --libs ckernel) -o generate
 *   ./generate hf:HuggingFaceTB/SmolLM2-135M-Instruct "Why is the sky blue?"
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <ckernel/ckernel.h>

enum { MAX_TOKENS = 100 };

static void check(ck_status status) {
  if (status == CK_OK) return;
  fprintf(stderr, "generate: %s\n", ck_last_error());
  exit(1);
}

static int is_stop_token(const ck_model_info* info, int32_t token) {
  for (size_t i = 0; i < info->stop_token_count; ++i) {
    if (info->stop_tokens[i] == token) return 1;
  }
  return 0;
}

static void print_answer(const ck_model_info* info, ck_session* session, ck_text_stream* stream) {
  const char* piece;
  for (int i = 0; i < MAX_TOKENS; ++i) {
    int32_t token;
    const ck_status status = ck_session_step(session, &token);
    if (status == CK_ERROR_CONTEXT_FULL) break;
    check(status);
    if (is_stop_token(info, token)) break;
    check(ck_text_stream_push(stream, token, &piece, NULL));
    fputs(piece, stdout);
    fflush(stdout);
  }
  check(ck_text_stream_finish(stream, &piece, NULL));
  puts(piece);
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fputs("Usage: generate MODEL PROMPT\n", stderr);
    return 2;
  }
  ck_graph* graph;
  ck_model* model;
  const ck_model_info* info;
  check(ck_graph_open(argv[1], NULL, &graph));
  check(ck_model_new(graph, NULL, &model));
  check(ck_model_describe(model, &info));
  ck_graph_free(graph);

  int32_t* prompt;
  size_t count;
  const ck_message message = {"user", argv[2]};
  const int chats = (info->flags & CK_MODEL_HAS_CHAT_TEMPLATE) != 0;
  check(chats ? ck_model_tokenize_chat(model, &message, 1, &prompt, &count)
              : ck_model_tokenize(model, argv[2], strlen(argv[2]), 0, &prompt, &count));

  ck_session* session;
  ck_text_stream* stream;
  check(ck_session_new(model, NULL, &session));
  check(ck_session_feed(session, prompt, count));
  check(ck_text_stream_new(model, prompt, chats ? 0 : count, &stream));
  print_answer(info, session, stream);

  ck_text_stream_free(stream);
  ck_session_free(session);
  ck_free(prompt);
  ck_model_free(model);
  return 0;
}
