#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "onmt/log/units.h"
#include "onmt/serve/api/allowance.h"
#include "onmt/serve/models/served_model.h"

// What the routes of all APIs share: the models, the keys and the limits.
namespace onmt {

using Models = std::vector<std::shared_ptr<ServedModel>>;

struct ServiceLimits {
  Tokens api_keys;
  std::size_t max_texts = 0;
  std::size_t max_requests = 0;
  std::uint64_t request_memory = 0;  // For all requests together.
  double timeout_seconds = 0;
  bool logs_text = false;
};

// Any thread may call it.
class Service {
 public:
  explicit Service(ServiceLimits given);

  [[nodiscard]] Models models() const;
  void replace_models(Models models);

  // Throws HttpError unless there are no keys, or the call has one in its header or as `field`.
  void authorize(const Call& call, const std::string& field) const;

  const ServiceLimits limits;
  Allowance places;
  Allowance memory;

 private:
  mutable std::mutex mutex_;
  Models models_;
};

enum class TextKind : std::uint8_t { plain, xml, html };

struct TextOrder {
  TextKind kind = TextKind::plain;
  Tokens ignored_tags;  // Their elements are kept as they are.
  std::string glossary;
  bool splits_sentences = true;
  bool joins_lines = false;  // A line break in text becomes a space.
  std::size_t rank = 0;      // See SegmentOrder.
};

struct TranslatedText {
  std::string text;
  double score = 0;  // The sum of its sentences' scores.
};

// One request that has been given a place in the queue. Its thread owns it. Each method throws
// HttpError, also when the client has left or the time is up.
class Order {
 public:
  struct Guess {
    std::string language;
    double confidence = 0;  // From 0 to 100.
  };

  // Both arguments outlive this object.
  Order(Service& service, const Call& call);

  // The languages that the text may be in, likeliest first, among the sources of the models that
  // translate into `target`, or of all if that is empty.
  std::vector<Guess> detect(const std::string& text, const std::string& target);
  // The first model for the languages: with just those tags, or else with a wider or narrower one.
  // A model without languages takes any.
  [[nodiscard]] ServedModel& model_for(const std::string& source, const std::string& target) const;
  [[nodiscard]] const Models& models() const { return models_; }

  // Throws HttpError for more than max_texts.
  void require_few(std::size_t texts) const;
  std::vector<TranslatedText> translate_texts(ServedModel& model, const Tokens& texts,
                                              const TextOrder& order);
  std::string translate_file(ServedModel& model, DocumentFormat format, DocumentSource source);

 private:
  std::unique_ptr<Document> open(DocumentFormat format, DocumentSource source,
                                 std::vector<Allowance::Lease>& leases);
  std::vector<SegmentOutcome> translate(ServedModel& model, std::span<Segment> segments,
                                        const TextOrder& order);

  Service& service_;
  const Call& call_;
  Allowance::Lease place_;
  Models models_;  // As they were when it came.
  Stopwatch age_;
};

// The tags of one side of the models, each once.
Tokens served_languages(const Models& models, Side side);
// In English, such as "German" for de.
std::string language_name(const std::string& tag);

}  // namespace onmt
