#!/usr/bin/env bash
# Usage: make_checkpoint_fixture.sh CKTRAIN DIR [LORA_RANK]
# Makes a tiny model, a run on it that has stopped half way, and what the unbroken run gives.
# With a rank, the model is a GPT-2 and the run trains adapters.
# Run it once for each checkpoint format: the point of the result is that it is old.
set -euo pipefail

cktrain=$(realpath "$1")
mkdir "$2"
cd "$2"
echo '{"model_type": "llama", "hidden_size": 4, "num_attention_heads": 1, "intermediate_size": 6,
"num_hidden_layers": 1, "vocab_size": 16, "max_position_embeddings": 16, "initializer_range": 0.3}' >config.json
lora=() result=model.safetensors
if [[ -n ${3:-} ]]; then
  lora=(--lora "$3") result=adapter_model.safetensors
  echo '{"model_type": "gpt2", "n_embd": 4, "n_head": 1, "n_layer": 1, "vocab_size": 16, "n_positions": 16,
  "initializer_range": 0.3, "attn_pdrop": 0, "embd_pdrop": 0, "resid_pdrop": 0}' >config.json
fi
for first in {1..7}; do echo "{\"input_ids\": [$(seq -s , "$first" $((first * 2)))]}"; done >data.jsonl
"$cktrain" config.json --data data.jsonl --out model

train=("$cktrain" model --data data.jsonl --steps 79 --batch 2 --lr 0.01 "${lora[@]}")
"${train[@]}" --out unbroken
mv "unbroken/$result" unbroken.safetensors
# The metrics outgrow this limit some steps after the checkpoint.
(prlimit --fsize=8000 "${train[@]}" --out run --checkpoint-every 40 || true) 2>&1 | grep 'after step 40'
rm -r config.json unbroken run/loss.svg model/{cktrain.checkpoint,loss.svg,metrics.jsonl}
