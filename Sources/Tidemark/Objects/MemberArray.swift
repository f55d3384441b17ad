import Glibc
import TidemarkModel

/// The array that a program changes in place when it writes `tag.expenses.append(expense)`.
///
/// The change is worked out against the array that was lent, so it never undoes what was merged in meanwhile.
///
/// An append to a long list takes constant time. The array stays with the owner's edits for the next append, and only
/// its new end is recorded at once. A function that takes the array `inout` could have changed earlier members as well,
/// so those are compared later, by `UncheckedLists`, before anything depends on them.
final class MemberArray<Target: ManagedObject>: UncheckedList {
    /// The state of the list that the array was made from. If that has moved on, the array is out of date.
    private struct Version: Equatable {
        var context: Int?
        var list: Int

        init(of owner: ManagedObject, by toMany: Property) {
            context = owner.objectContext?.memberCaches.version
            list = owner.edits?.lists[toMany.slot]?.revision ?? 0
        }
    }

    /// A shorter list is quicker to compare than to keep.
    private static var minCountToKeep: Int { 16 }

    /// What the program sees and changes.
    var members: [Target]
    /// The members as the owner's edits have them.
    private var recorded: [Target]
    /// The members of `recorded`, for finding one that is appended a second time. The first append fills it. It must not
    /// be `lazy`, since Swift copies a lazy set at each change.
    private var identities: Set<ObjectIdentifier> = []
    private var version: Version

    private init(_ members: [Target], of owner: ManagedObject, by toMany: Property) {
        self.members = members
        recorded = members
        version = Version(of: owner, by: toMany)
    }

    /// The members of a to-many, for reading.
    static func members(of owner: ManagedObject, by toMany: Property) -> [Target] {
        guard let array = takeKept(from: owner, by: toMany) else { return read(owner, by: toMany) }
        array.keep(with: owner, by: toMany)
        return array.members
    }

    /// An array that nothing else uses until `giveBack` is called.
    static func borrow(from owner: ManagedObject, by toMany: Property) -> MemberArray {
        takeKept(from: owner, by: toMany) ?? MemberArray(read(owner, by: toMany), of: owner, by: toMany)
    }

    /// Records what the program has changed.
    func giveBack(to owner: ManagedObject, by toMany: Property) {
        guard let gained = appendedMembers(of: owner, by: toMany) else { return recordAll(of: owner, by: toMany) }
        let areRecorded = owner.deferringErrors {
            for member in gained { try owner.setMembership(of: member, in: toMany, to: true) }
            return true
        }
        guard areRecorded ?? false else { return }
        members.replaceSubrange(recorded.count..., with: gained)
        recorded += gained
        version.list = Version(of: owner, by: toMany).list
        keep(with: owner, by: toMany)
    }

    func check(of owner: ManagedObject, by toMany: Property) {
        if !startsAsRecorded { recordAll(of: owner, by: toMany) }
    }

    private static func read(_ owner: ManagedObject, by toMany: Property) -> [Target] {
        let members = owner.deferringErrors { try owner.members(of: toMany) }
        return members?.compactMap { $0 as? Target } ?? []
    }

    /// Takes the array that the owner's edits have kept, unless it is out of date.
    private static func takeKept(from owner: ManagedObject, by toMany: Property) -> MemberArray? {
        let kept = owner.edits?.memberArrays.removeValue(forKey: toMany.slot)
        guard let array = kept as? MemberArray else { return nil }
        let unchecked = owner.objectContext?.tracker.uncheckedLists
        let wasUnchecked = unchecked?.remove(of: owner, by: toMany) != nil
        owner.willRead(slot: toMany.slot)
        unchecked?.check(beforeUsing: toMany, of: owner)
        if array.version == Version(of: owner, by: toMany) { return array }
        if wasUnchecked { array.check(of: owner, by: toMany) }
        return nil
    }

    /// Leaves the array with the owner's edits, and has its earlier members compared later.
    private func keep(with owner: ManagedObject, by toMany: Property) {
        guard let edits = owner.edits else { return }
        edits.memberArrays[toMany.slot] = self
        owner.objectContext?.tracker.uncheckedLists.add(self, of: owner, by: toMany)
    }

    private func recordAll(of owner: ManagedObject, by toMany: Property) {
        owner.deferringErrors { try owner.changeMembers(of: toMany, from: recorded, to: members) }
    }

    /// The new members, if the change looks like an append of objects that the list can simply take.
    private func appendedMembers(of owner: ManagedObject, by toMany: Property) -> [Target]? {
        let count = recorded.count
        guard count >= Self.minCountToKeep else { return nil }
        let hasGrownAtEnd = members.count > count && members[count - 1] === recorded.last
        guard hasGrownAtEnd, version == Version(of: owner, by: toMany) else { return nil }
        let end = members[count...]
        let context = owner.objectContext
        let canAllJoin = end.allSatisfy { member in
            let belongsElsewhere = member.objectContext != nil && member.objectContext !== context
            return !member.wasDeleted && !belongsElsewhere
        }
        guard canAllJoin else { return nil }
        if identities.isEmpty { identities = Set(recorded.map(ObjectIdentifier.init)) }
        let gained = end.filter { identities.insert(ObjectIdentifier($0)).inserted }
        // A member that comes twice may have been moved, and without a context nothing would compare the start later.
        let canCheckLater = gained.count == end.count && context != nil
        return canCheckLater || startsAsRecorded ? gained : nil
    }

    /// Whether `members` begins with exactly the objects of `recorded`. It compares the references as
    /// bytes.
    private var startsAsRecorded: Bool {
        members.withUnsafeBytes { members in
            recorded.withUnsafeBytes { recorded in
                guard let left = members.baseAddress, let right = recorded.baseAddress else { return recorded.isEmpty }
                return members.count >= recorded.count && memcmp(left, right, recorded.count) == 0
            }
        }
    }
}
