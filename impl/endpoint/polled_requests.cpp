#include "endpoint/polled_requests.hpp"

namespace hetcomm::detail {

void PolledRequests::add(RequestState& request) noexcept {
  request.poller = this;
  request.leave_fast_paths();
  if (!request.started()) return note_collection(request);
  if (request.op.done() && request.op.status == Status::cancelled) return note_cancellation(request);
  // Any that were started later go behind it again.
  note_start(request);
  RequestList& list = request.op.kind == Operation::Kind::recv ? receives_ : others_;
  RequestList earlier;
  RequestList later;
  for (RequestState* each = list.first(); each != &request; each = list.first()) {
    (each->started_as() < request.started_as() ? earlier : later).push_back(each->among_polled);
  }
  earlier.push_back(request.among_polled);
  for (const RequestList* part : {&earlier, &later}) {
    while (!part->empty()) list.push_back(part->first()->among_polled);
  }
}

void PolledRequests::remove(RequestState& request) noexcept {
  request.poller = nullptr;
  request.among_polled.leave();
}

void PolledRequests::retire_if_unused() noexcept {
  if (is_unused()) retire();
}

void PolledRequests::detach() noexcept {
  for (const RequestList* list : {&idle_, &receives_, &others_}) {
    while (!list->empty()) remove(*list->first());
  }
}

RequestState* PolledRequests::oldest_finished() const noexcept {
  const auto is_finished = [this](const RequestState& request) { return request.op.done() || endpoint_.is_forked(); };
  RequestState* const receive = receives_.empty() || !is_finished(*receives_.first()) ? nullptr : receives_.first();
  for (RequestState& other : others_) {
    if (is_finished(other)) return receive != nullptr && receive->started_as() < other.started_as() ? receive : &other;
  }
  return receive;
}

bool PolledRequests::advance() noexcept {
  if (must_put_in_order()) endpoint_.put_in_order();
  bool moved = endpoint_.poll();
  while (RequestState* const request = sink_.is_full() ? nullptr : oldest_finished()) {
    if (endpoint_.is_forked()) endpoint_.catch_up(*request);
    sink_.add(engine(), {request->key, endpoint_.collect(*request)});
    moved = true;
  }
  retire_if_unused();
  return moved;
}

}  // namespace hetcomm::detail
