/// The files beside a store in which a device that joined by invitation keeps its token. The raw value is added to the
/// store's path.
package enum CredentialsStage: String, CaseIterable {
    /// The credentials are sent, or about to be. Until the hub accepts them, the store goes on with those that it has.
    case offered = ".joining"
    case accepted = ".credentials"
}
