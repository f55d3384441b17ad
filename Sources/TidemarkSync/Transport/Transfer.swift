import CCurl
import FoundationEssentials
import Tidemark
import TidemarkBase
import TidemarkOS
import TidemarkProtocol

/// One POST on libcurl, which a `Transport` runs.
///
/// It follows no redirect, takes no response past `Wire.bodyBytes`, and fails once it has been silent for too long.
final class Transfer: RunningRequest {
    struct Post {
        let path: String
        let type: String
        let body: Bytes
    }

    let handle: UnsafeMutableRawPointer
    /// Set once it has ended.
    var result: Result<HubResponse, SyncFault>?

    private let hub: String
    private let body: Bytes
    private let silenceSeconds: Double
    private var headers: UnsafeMutablePointer<curl_slist>?
    /// Where libcurl writes why the transfer failed.
    private let errorText: UnsafeMutablePointer<CChar>
    private var received: [UInt8] = []
    private var silence: SilenceTimer
    /// libcurl sends a request again by itself if a connection that it had kept dies before the response begins.
    private var attempts: Int = 0

    init(_ post: Post, to address: HubAddress, access: HubAccess, silenceSeconds: Double) throws(SyncFault) {
        guard let handle = curl_easy_init() else {
            throw SyncFault(.passing, "libcurl is out of memory.")
        }
        self.handle = handle
        self.silenceSeconds = silenceSeconds
        hub = address.url
        body = post.body
        silence = SilenceTimer(allowedSeconds: silenceSeconds, now: monotonicSeconds())
        errorText = .allocate(capacity: Int(CURL_ERROR_SIZE))
        errorText.initialize(to: 0)
        try configure(for: post, to: address, access: access)
    }

    private func configure(for post: Post, to address: HubAddress, access: HubAccess) throws(SyncFault) {
        // An empty Expect saves a round trip before each large body, and an empty Accept some bytes of each request.
        var lines = ["Content-Type: \(post.type)", "Expect:", "Accept:"]
        if let token = access.token { lines.append("Authorization: Bearer \(token)") }
        for line in lines { headers = curl_slist_append(headers, line) }
        var results = [
            tidemark_curl_set_pointer(handle, CURLOPT_URL, hub + post.path),
            tidemark_curl_set_pointer(handle, CURLOPT_PROTOCOLS_STR, "http,https"),
            tidemark_curl_set_pointer(handle, CURLOPT_USERAGENT, "tidemark/\(productVersion)"),
            tidemark_curl_set_pointer(handle, CURLOPT_HTTPHEADER, headers),
            tidemark_curl_set_number(handle, CURLOPT_POSTFIELDSIZE, body.count),
            tidemark_curl_set_pointer(handle, CURLOPT_POSTFIELDS, body.unsafeStart),
            tidemark_curl_set_pointer(handle, CURLOPT_ERRORBUFFER, errorText),
            tidemark_curl_set_number(handle, CURLOPT_NOSIGNAL, 1),
            // Without this, abandoning a transfer waits for its resolver thread. That thread cleans up after itself.
            tidemark_curl_set_number(handle, CURLOPT_QUICK_EXIT, 1),
            // Each new connection reads the trusted authorities again, since they may have been renewed.
            tidemark_curl_set_number(handle, CURLOPT_CA_CACHE_TIMEOUT, 0),
            tidemark_curl_set_number(handle, CURLOPT_BUFFERSIZE, 256 << 10),
            tidemark_curl_set_pointer(handle, CURLOPT_WRITEDATA, Unmanaged.passUnretained(self).toOpaque()),
            tidemark_curl_set_writer(handle) { data, _, count, context in
                guard let context else { return 0 }
                let transfer = Unmanaged<Transfer>.fromOpaque(context).takeUnretainedValue()
                guard transfer.received.count + count <= Wire.bodyBytes else { return 0 }
                transfer.received.append(contentsOf: UnsafeRawBufferPointer(start: data, count: count))
                return count
            },
            tidemark_curl_set_pointer(handle, CURLOPT_PREREQDATA, Unmanaged.passUnretained(self).toOpaque()),
            tidemark_curl_set_on_request(handle) { context, _, _, _, _ in
                if let context { Unmanaged<Transfer>.fromOpaque(context).takeUnretainedValue().attempts += 1 }
                return CURL_PREREQFUNC_OK
            },
        ]
        // An empty proxy overrides every variable that names one.
        if address.isLoopback { results.append(tidemark_curl_set_pointer(handle, CURLOPT_PROXY, "")) }
        if let caFile = access.caFile?.path(percentEncoded: false) {
            results += [
                tidemark_curl_set_pointer(handle, CURLOPT_CAINFO, caFile),
                tidemark_curl_set_pointer(handle, CURLOPT_CAPATH, nil),
            ]
        } else if let certificates = access.certificates {
            results += [trustOnly(Bytes(certificates)), tidemark_curl_set_pointer(handle, CURLOPT_CAPATH, nil)]
        }
        if let failure = results.first(where: { $0 != CURLE_OK }) { throw fault(failure) }
    }

    /// Gives libcurl a copy of the authorities, which it then takes in place of its file of them.
    private func trustOnly(_ certificates: Bytes) -> CURLcode {
        certificates.withBuffer { buffer in
            let start = UnsafeMutableRawPointer(mutating: buffer.baseAddress)
            var blob = curl_blob(data: start, len: buffer.count, flags: UInt32(CURL_BLOB_COPY))
            return tidemark_curl_set_pointer(handle, CURLOPT_CAINFO_BLOB, &blob)
        }
    }

    deinit {
        curl_easy_cleanup(handle)
        curl_slist_free_all(headers)
        errorText.deallocate()
    }

    /// Sets the result from what libcurl says of the finished transfer.
    func end(with code: CURLcode) {
        guard code == CURLE_OK else {
            result = .failure(fault(code))
            return
        }
        let status = tidemark_curl_number(handle, CURLINFO_RESPONSE_CODE)
        var response = HubResponse(status: status, body: Bytes(received))
        response.retryAfterSeconds = Double(tidemark_curl_offset(handle, CURLINFO_RETRY_AFTER))
        response.redirect = tidemark_curl_text(handle, CURLINFO_REDIRECT_URL).map { String(cString: $0) }
        response.tookSecondAttempt = attempts > 1
        result = .success(response)
        received = []
    }

    /// This end's port of the connection that it uses, or zero or less while it has none.
    var localPort: Int { tidemark_curl_number(handle, CURLINFO_LOCAL_PORT) }

    /// Returns when to look again. If it has been silent for too long, it ends and returns nil.
    func checkSilence(among sockets: OpenSockets) -> Double? {
        let sent = tidemark_curl_offset(handle, CURLINFO_SIZE_UPLOAD_T)
        let isUploading = sent > 0 && received.isEmpty
        let queued = isUploading ? sockets.unacknowledgedBytes(atLocalPort: localPort) : 0
        let now = monotonicSeconds()
        if let seconds = silence.check(sent: sent, queued: queued, received: received.count, now: now) {
            return seconds
        }
        let cause = "The hub at \(hub) stayed silent for \(Int(silenceSeconds.rounded(.up))) s."
        let kind: SyncFault.Kind = sent + received.count > 0 ? .cut : .passing
        var fault = SyncFault(kind, "\(cause) Check the network. \(SyncFault.willRetry)")
        fault.isStalledReply = !received.isEmpty
        result = .failure(fault)
        return nil
    }

    private func fault(_ code: CURLcode) -> SyncFault {
        let summary = String(cString: curl_easy_strerror(code))
        let detail = errorText.pointee != 0 ? String(cString: errorText).printable() : summary
        switch code {
        case CURLE_PEER_FAILED_VERIFICATION, CURLE_SSL_CACERT_BADFILE:
            return SyncFault(
                .blocking,
                "The certificate of \(hub) is not trusted (\(detail)). "
                    + "Check this device's clock, or pass the authority's certificate in --ca-file.")
        case CURLE_URL_MALFORMAT, CURLE_UNSUPPORTED_PROTOCOL:
            return SyncFault(.blocking, "\(hub) cannot be used (\(detail)). Correct the hub's address.")
        case CURLE_COULDNT_CONNECT, CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_RESOLVE_PROXY:
            // libcurl's own text has a timing in it, which would make each retry look like a new problem.
            return SyncFault(
                .passing,
                "The hub at \(hub) cannot be reached (\(summary)). "
                    + "Check the network and that the hub runs. \(SyncFault.willRetry)")
        default:
            let mayBeWrongScheme = code == CURLE_GOT_NOTHING || code == CURLE_SSL_CONNECT_ERROR
            let hint = mayBeWrongScheme ? " If that lasts, check whether it takes http or https." : ""
            return SyncFault(
                .cut, "The connection to \(hub) failed (\(detail)).\(hint) \(SyncFault.willRetry)")
        }
    }
}
