// Writes a synthetic parallel corpus: simple English, and an invented language that
//   - puts the verb last, the adjective after its noun and the place before the object;
//   - inflects articles and adjectives for the noun's gender and number, and nouns for their case;
//   - inflects the verb for the number of its subject, which English hides in the past tense.
// No sentence occurs twice, so the validation and test sets are unseen.

#include <fmt/format.h>

#include <array>
#include <cctype>
#include <iostream>
#include <set>
#include <string>
#include <string_view>

#include "data/base/atomic_file.h"
#include "data/base/paths.h"
#include "data/base/random.h"

namespace {

using onmt::Random;

struct Word {
  std::string_view english;
  std::string_view invented;
};

// Nouns at even positions are of one gender, and the others of the second.
constexpr auto kAnimals = std::to_array<Word>({{"dog", "kir"},
                                               {"cat", "mel"},
                                               {"farmer", "tavon"},
                                               {"teacher", "sulen"},
                                               {"bird", "pif"},
                                               {"horse", "drom"},
                                               {"king", "vask"},
                                               {"girl", "nyr"},
                                               {"sailor", "olem"},
                                               {"rabbit", "zuf"}});
constexpr auto kPlaces = std::to_array<Word>({{"river", "lom"},
                                              {"garden", "feril"},
                                              {"tower", "gant"},
                                              {"bridge", "hosk"},
                                              {"market", "ruben"},
                                              {"forest", "wold"}});
constexpr auto kAdjectives = std::to_array<Word>({{"old", "gam"},
                                                  {"small", "tik"},
                                                  {"red", "ros"},
                                                  {"quiet", "shul"},
                                                  {"tall", "hev"},
                                                  {"strange", "bez"},
                                                  {"green", "vir"},
                                                  {"famous", "kled"}});
// English verbs are regular stems that take -s and -ed.
constexpr auto kVerbs = std::to_array<Word>({{"follow", "sek"},
                                             {"help", "jal"},
                                             {"paint", "mur"},
                                             {"visit", "bod"},
                                             {"call", "rop"},
                                             {"greet", "sav"},
                                             {"warn", "dun"},
                                             {"lift", "hef"}});
constexpr auto kPrepositions =
    std::to_array<Word>({{"near", "pe"}, {"behind", "tra"}, {"beside", "lu"}});

struct Phrase {
  std::string english;
  std::string invented;
  bool is_plural = false;
};

const Word& pick(std::span<const Word> words, Random& random) {
  return words[random.below(words.size())];
}

Phrase noun_phrase(std::span<const Word> nouns, std::string_view case_ending, Random& random) {
  const std::size_t noun = random.below(nouns.size());
  const bool is_plural = random.below(2) == 0;
  const std::string agreement =
      fmt::format("{}{}", noun % 2 == 0 ? "o" : "a", is_plural ? "s" : "");
  Phrase phrase{.english = "the ",
                .invented = fmt::format("d{} {}{}{}", agreement, nouns[noun].invented,
                                        is_plural ? "i" : "e", case_ending),
                .is_plural = is_plural};
  if (random.below(2) == 0) {
    const Word& adjective = pick(kAdjectives, random);
    phrase.english += fmt::format("{} ", adjective.english);
    phrase.invented += fmt::format(" {}{}", adjective.invented, agreement);
  }
  phrase.english += fmt::format("{}{}", nouns[noun].english, is_plural ? "s" : "");
  return phrase;
}

std::string as_sentence(std::string text) {
  text[0] = static_cast<char>(std::toupper(text[0]));
  return text + ".\n";
}

Phrase sentence(Random& random) {
  const Phrase subject = noun_phrase(kAnimals, "", random);
  const Phrase object = noun_phrase(kAnimals, "n", random);
  const Word& verb = pick(kVerbs, random);
  const bool is_past = random.below(2) == 0;
  const std::string_view present_ending = subject.is_plural ? "" : "s";
  Phrase place;
  if (random.below(2) == 0) {
    const Word& preposition = pick(kPrepositions, random);
    place = noun_phrase(kPlaces, "m", random);
    place.english = fmt::format(" {} {}", preposition.english, place.english);
    place.invented = fmt::format(" {} {}", place.invented, preposition.invented);
  }
  return {.english = as_sentence(fmt::format("{} {}{} {}{}", subject.english, verb.english,
                                             is_past ? "ed" : present_ending, object.english,
                                             place.english)),
          .invented = as_sentence(fmt::format("{}{} {} {}{}{}", subject.invented, place.invented,
                                              object.invented, verb.invented, is_past ? "u" : "a",
                                              subject.is_plural ? "nt" : "t"))};
}

void write_corpus(const onmt::Path& folder) {
  Random random(1);
  std::set<std::string> seen;
  onmt::require_writable_folder(folder / "train", "FOLDER");
  for (const auto& [name, pairs] : {std::pair{"train", 20000}, {"valid", 300}, {"test", 300}}) {
    Phrase text;
    for (int written = 0; written < pairs;) {
      const Phrase next = sentence(random);
      if (!seen.insert(next.english).second) continue;
      text.english += next.english;
      text.invented += next.invented;
      ++written;
    }
    onmt::write_atomically(folder / fmt::format("{}.src", name), text.english);
    onmt::write_atomically(folder / fmt::format("{}.tgt", name), text.invented);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: synthetic-corpus FOLDER\n";
    return 2;
  }
  try {
    write_corpus(argv[1]);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
