// WMT's markup as both sides of a corpus, and the survey of what else a text may be.

#include "data/input/text_forms.h"
#include "tests/fuzz/fuzz.h"

void onmt::fuzz::run(std::string_view bytes, unsigned choice) {
  FormSurvey survey;
  survey.add(bytes);
  const TextForm* form = survey.verdict("bpe");
  require(form == nullptr || form->is_tokenized == form->advice.empty());
  read_pairs({.files = {as_file(bytes), "input"}, .text = text_format(choice)});
}
