#pragma once

#include "tests/commands/workspace.h"

namespace onmt::test {

// A scratch folder whose base/model has been trained for 3 steps on a few words, with two
// vocabularies and an output layer of its own. new.yaml has other words, and no model.
struct WordModel : ScratchFolder {
  WordModel() {
    write_file("old.src", "a a a a b b b c c d\nd c b a\n");
    write_file("old.tgt", "w w w w x x x y y z\nz y x w\n");
    // Each side loses one word, gains three, and has the others in another order.
    write_file("new.src", "c c c c e b b f g\ng a b c\n");
    write_file("new.tgt", "t t t t z z z u x v\nv w z t\n");
    for (const std::string name : {"old", "new"}) {
      const std::string files = "{path_src: " + name + ".src, path_tgt: " + name + ".tgt}";
      write_file(name + ".yaml", "data: {a: " + files + ", valid: " + files +
                                     "}\nvocab_size_multiple: 1\nbatch_size: 2\nthreads: 1\n"
                                     "model_dtype: fp32\nsave_data: " +
                                     name + "\n");
    }
    run_ok(std::string("onmt-train -config old.yaml -save_model base/model -train_steps 3 -seed 1 "
                       "-optim adam -learning_rate 0.01 -average_decay 0.1") +
           kModel);
  }

  static constexpr const char* kModel =
      " -encoder_type transformer -decoder_type transformer -position_encoding -layers 1 "
      "-hidden_size 8 -heads 2 -transformer_ff 8 -param_init 0.3 ";
  static constexpr const char* kFromBase = "onmt-train -config new.yaml -train_from base/model ";
};

}  // namespace onmt::test
