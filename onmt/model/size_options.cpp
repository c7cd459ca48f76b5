#include "onmt/model/size_options.h"

#include <array>

#include "onmt/log/log.h"

namespace onmt {

Settings with_sizes_by_side(Settings settings) {
  using Keys = std::array<std::string_view, 3>;
  for (const auto& [joint, source, target] :
       {Keys{"layers", "enc_layers", "dec_layers"},
        Keys{"hidden_size", "enc_hid_size", "dec_hid_size"},
        Keys{"word_vec_size", "src_word_vec_size", "tgt_word_vec_size"}}) {
    for (const std::string_view own : {source, target}) {
      if (!settings.has(joint) || settings.integer(joint) <= 0) continue;
      if (settings.has(own) && settings.origin(own) == settings.origin(joint) &&
          settings.integer(own) != settings.integer(joint)) {
        log::warning("{} has no effect: {} overrides it", own, joint);
      }
      settings.set(*find_option(Command::train, own), settings.words(joint), settings.origin(joint),
                   joint);
    }
    settings.erase(joint);
  }
  return settings;
}

}  // namespace onmt
