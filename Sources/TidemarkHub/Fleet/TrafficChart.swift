import TidemarkBase

/// The requests of the last hour, as a picture.
enum TrafficChart {
    /// Draws a bar for each minute, in a picture that is 100 units high and 10 wide for each bar.
    static func figure(of minutes: [FleetStatus.Requests]) -> HTML {
        let peak = minutes.map { $0.pushes + $0.pulls }.max() ?? 0
        var bars: [HTML] = []
        for (index, minute) in minutes.enumerated() where minute.pushes + minute.pulls > 0 {
            bars.append(bar(for: minute, left: index * 10, peak: peak))
        }
        let pushes = minutes.reduce(0) { $0 + $1.pushes }
        let pulls = minutes.reduce(0) { $0 + $1.pulls }
        return """
            <figure class="card"><figcaption><b>Requests a minute</b><span>\
            <i class="push"></i>\(pushes.counting("push", plural: "pushes")) \
            <i class="pull"></i>\(pulls.counting("pull"))</span></figcaption>
            <svg viewBox="0 0 \(minutes.count * 10) 100" preserveAspectRatio="none" role="img" \
            aria-label="Requests a minute in the last hour">\(markup: bars)</svg>
            <div class="quiet axis"><span>An hour ago</span><span>Peak \(peak.grouped)</span>\
            <span>Now</span></div></figure>
            """
    }

    /// Stacks the pulls on the pushes. Even a single request is high enough to be seen.
    private static func bar(for minute: FleetStatus.Requests, left: Int, peak: Int) -> HTML {
        func height(_ count: Int) -> Int { count == 0 ? 0 : max(count * 96 / peak, 2) }
        let pushHeight = height(minute.pushes)
        let pullHeight = height(minute.pulls)
        let pushTop = 100 - pushHeight
        let pullTop = pushTop - pullHeight
        return """
            <g><title>\(minute.pushes.grouped) pushes, \(minute.pulls.grouped) pulls</title>\
            <rect class="push" x="\(left)" y="\(pushTop)" width="8" height="\(pushHeight)"/>\
            <rect class="pull" x="\(left)" y="\(pullTop)" width="8" height="\(pullHeight)"/></g>
            """
    }
}
